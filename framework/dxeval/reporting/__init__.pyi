from .numbers import format_estimate as format_estimate
from .numbers import format_number as format_number
from .numbers import format_p as format_p
from .sections import Chart as Chart
from .sections import Listing as Listing
from .sections import Section as Section
from .style import series_style as series_style

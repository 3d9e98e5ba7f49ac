from .binomial import clopper_pearson as clopper_pearson
from .binomial import korn_graubard as korn_graubard
from .binomial import wilson as wilson
from .multiplicity import Adjustment as Adjustment
from .multiplicity import adjust_p as adjust_p
from .numerics import covariance_root as covariance_root
from .numerics import newton as newton
from .numerics import solve as solve

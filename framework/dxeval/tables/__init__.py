"""The one reader of users' tables."""

from dxeval.tables.columns import CELL_COLUMNS, Column
from dxeval.tables.measurements import Measurement
from dxeval.tables.reading import read_table
from dxeval.tables.repeats import repeated_patients
from dxeval.tables.source import Source
from dxeval.tables.survey import Survey
from dxeval.tables.table import Table

__all__ = [
    "CELL_COLUMNS",
    "Column",
    "Measurement",
    "Source",
    "Survey",
    "Table",
    "read_table",
    "repeated_patients",
]

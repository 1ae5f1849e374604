"""What is being measured: one table of quantities, and one function that decides a series' own.

Nothing here imports numpy. The table that also holds plugins' quantities is in
`sensorgate.plugin_host.quantities`, whose `identify` is the one to call.
"""

from sensorgate.quantities.codes import ERROR_CODES, may_be_error_code
from sensorgate.quantities.deciding import Stated, decide
from sensorgate.quantities.evidence import Evidence
from sensorgate.quantities.identity import Identity
from sensorgate.quantities.names import split_unit
from sensorgate.quantities.quantity import Quantity, Table, Usual
from sensorgate.quantities.table import BUNDLED
from sensorgate.quantities.units import convert, unit_symbol

__all__ = [
    "BUNDLED",
    "ERROR_CODES",
    "Evidence",
    "Identity",
    "Quantity",
    "Stated",
    "Table",
    "Usual",
    "convert",
    "decide",
    "may_be_error_code",
    "split_unit",
    "unit_symbol",
]

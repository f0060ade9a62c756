"""The operator registry. To add an operator, subclass `OperatorDef` in a module and list it."""

from . import conv, pool, split
from .definition import OperatorDef

__all__ = ["OPERATORS", "OperatorDef"]

# The order determines which operator a random seed selects.
OPERATORS = {operator.name: operator for operator in (split.Split(), pool.Pool(), conv.Conv())}

"""One module for each family of operators: what TFLM computes, and the records that do the same."""

from tflm_sparse.ops import casts, copies, curves, pairs, pools, reductions, tables
from tflm_sparse.ops.registry import lower, options_from, options_of, parse, reference, settings

UNARY = frozenset({*curves.BUILTINS, *casts.BUILTINS})
"""The operators whose every output is a function of the input in its place."""
BINARY = frozenset(pairs.BUILTINS)
"""The operators whose every output is a function of the two broadcast inputs in its place."""
ARITHMETIC, RECTIFIERS, RESHAPES = pairs.ARITHMETIC, curves.RECTIFIERS, copies.RESHAPES
POOLS, REDUCTIONS = frozenset(pools.BUILTINS), frozenset(reductions.BUILTINS)

__all__ = [
    "copies",
    "lower",
    "options_from",
    "options_of",
    "parse",
    "reference",
    "settings",
    "tables",
]

"""The values and defaults of options. Nothing heavy is imported, so `--help` can show them."""

GOALS = ("balanced", "size", "speed")
RUNTIMES = ("kernels", "stock", "litert")
FORMAT_NAMES = ("auto", "csr", "csc", "block", "bitmap", "nm", "ell", "coo")

SPREADS = ("global", "uniform")
SPARSITY = 0.5
DISTILL_STEPS = 8000

PJ_PER_CYCLE = 100.0
"""Assumed: a core that draws 30 uA/MHz at 3.3 V."""
PJ_PER_FLASH_BYTE = 1250.0
"""Assumed: a NOR flash that draws 15 mA at 3.3 V while it delivers 40 MB/s."""

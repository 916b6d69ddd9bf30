"""Values of `prune`'s options. Nothing heavy is imported, so `--help` can show them."""

SPREADS = ("global", "uniform")
SPARSITY = 0.5
DISTILL_STEPS = 8000

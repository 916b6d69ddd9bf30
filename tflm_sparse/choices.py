"""The values of `convert`'s options. Nothing heavy is imported, so `--help` can list them."""

GOALS = ("balanced", "size", "speed")
RUNTIMES = ("kernels", "stock", "litert")
FORMAT_NAMES = ("auto", "csr", "csc", "block", "bitmap", "nm", "ell", "coo")

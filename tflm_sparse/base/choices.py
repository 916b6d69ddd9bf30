"""The values and defaults of options. Nothing heavy is imported, so `--help` can show them."""

GOALS = ("balanced", "size", "speed", "ram")
RUNTIMES = ("kernels", "stock", "litert")
FOUR_BIT_FORMATS = ("nibbles", "nibble-bitmap", "nibble-csr")
FORMAT_NAMES = ("auto", "csr", "csc", "block", "bitmap", "nm", "ell", "coo", *FOUR_BIT_FORMATS)

PIXELS = {
    "raw": "0/1",
    "unit": "0/255",
    "signed": "127.5/127.5",
    "imagenet": "123.675,116.28,103.53/58.395,57.12,57.375",
}
"""The usual scalings of pixels from 0 to 255, as MEAN/STD."""

SPREADS = ("global", "uniform")
SPARSITY = 0.5
BITS = (8, 4)
DISTILL_STEPS = 8000

PJ_PER_CYCLE = 100.0
"""The assumed energy of a cycle, for a core that draws 30 uA/MHz at 3.3 V."""
PJ_PER_FLASH_BYTE = 1250.0
"""The assumed energy of a byte, for a NOR flash that draws 15 mA at 3.3 V at 40 MB/s."""

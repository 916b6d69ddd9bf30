"""Running models: in the TFLM wheel, in LiteRT and under QEMU, and comparing the results."""

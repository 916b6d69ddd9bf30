"""`python -m tflm_sparse` is the `tflm-sparse` command."""

from tflm_sparse.cli import program

program()

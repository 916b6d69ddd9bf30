"""`python -m tflm_sparse` is the `tflm-sparse` command."""

import sys

from tflm_sparse.cli import main

sys.exit(main())

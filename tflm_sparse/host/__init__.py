"""The custom op on this machine: in the TFLM Python interpreter, or called directly."""

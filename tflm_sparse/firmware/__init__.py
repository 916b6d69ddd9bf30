"""From a model to firmware: the exported sources, their self-test, and a link with real TFLM."""

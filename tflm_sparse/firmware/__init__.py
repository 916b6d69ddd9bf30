"""Makes firmware of a model: the exported sources, their self-test, and a link with real TFLM."""

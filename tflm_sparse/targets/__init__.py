"""The cores: their loops, what work costs on them, and how TFLM lays out their arena."""

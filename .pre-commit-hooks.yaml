- id: tflm-sparse-check
  name: tflm-sparse check
  description: Hold TFLite Micro models to their budgets of flash, arena and cycles
  entry: tflm-sparse check
  language: python
  files: (\.tflite|(^|/)(tflm-sparse|pyproject)\.toml)$
  pass_filenames: false

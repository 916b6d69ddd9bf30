"""Make pruned .tflite models smaller and faster on TFLite Micro, bit for bit."""

"""What a model file, converted or not, takes of a device's flash, arena and time."""

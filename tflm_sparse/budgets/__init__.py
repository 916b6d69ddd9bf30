"""What a model takes of a device, and the files that `check` holds it to."""

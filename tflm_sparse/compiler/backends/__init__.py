"""From a dense model to a converted one: a module for each `--runtime`."""

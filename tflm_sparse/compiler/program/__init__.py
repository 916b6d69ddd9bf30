"""Turns the stretches of a graph that our kernels can run into programs."""

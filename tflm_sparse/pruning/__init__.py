"""Pruning of a finished model: the only lossy code."""

"""Converts a dense model, and reads a converted one back."""

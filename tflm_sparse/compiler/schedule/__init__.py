"""Chooses which steps run together, and in what bands, so that they need little memory."""

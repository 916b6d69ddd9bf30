"""Gives every buffer its offset in the arena, and proves the result safe."""

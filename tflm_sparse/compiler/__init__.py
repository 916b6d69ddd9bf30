"""From a dense model to a converted one, and back."""

"""The tabs of a model's details screen."""

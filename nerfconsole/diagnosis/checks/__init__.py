"""Checks of an endpoint against itself, or against what was asked. None needs a baseline."""

"""Comparing two sides once: where their samples come from, how they pair, the tests and the words."""

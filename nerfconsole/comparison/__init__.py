"""Comparing two sides once: where their samples come from, the pairs, the tests and the words."""

"""Judging a series: the table of signals, periods, the engine and the verdict's words."""

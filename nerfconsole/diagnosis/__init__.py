"""Asking probes outside the watched series, and scoring them from 0 to 100."""

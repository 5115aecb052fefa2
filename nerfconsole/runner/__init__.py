"""Asking a set of items: turns, retries, the throttle, the budget, locks and resuming."""

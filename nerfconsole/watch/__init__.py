"""Watching models: adding them, running a batch, their status, the key audit, doctor and demo."""

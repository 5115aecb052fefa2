"""Dialogs, each of which returns a value."""

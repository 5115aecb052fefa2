"""Dialogs, which return a value and know nothing of the app."""

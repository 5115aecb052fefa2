"""Deciding when to alert, and carrying alerts to a webhook or a command."""

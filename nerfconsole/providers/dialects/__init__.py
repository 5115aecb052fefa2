"""The wire format of each HTTP API."""

"""Connections to models. Each takes a request and returns a reply, or raises a fault."""

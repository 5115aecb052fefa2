"""What the HTTP dialects share: the client, event streams and the reading of a body."""

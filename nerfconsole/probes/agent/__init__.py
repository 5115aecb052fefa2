"""The probes of the `agent` panel: tasks that take a conversation with simulated tools."""

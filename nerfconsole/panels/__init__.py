"""Loading and freezing panels, and reading users' question files."""

"""The SQLite store. This package holds all of the SQL."""

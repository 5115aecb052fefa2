"""The SQLite store. This package holds all of the SQL.

sqlite-utils runs the migrations alone: it loads numpy, and is slower than sqlite3 for each row.
"""

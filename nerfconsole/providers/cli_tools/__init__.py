"""Vendors' command-line tools, run as subprocesses."""

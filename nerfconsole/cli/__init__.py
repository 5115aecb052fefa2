"""The command line: one thin file for each command, imported only when it runs."""

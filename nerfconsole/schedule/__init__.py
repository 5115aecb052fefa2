"""The scheduled run, through whichever scheduler the system has."""

"""Reading the history that coding agents keep on disk, and saying what changed and when."""

"""The Python interface. Each module is imported when one of its names is first used."""

"""Families of generated questions, one file each. `registry` lists them."""

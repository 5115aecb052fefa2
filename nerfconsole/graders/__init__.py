"""Giving a reply its outcome, one file for each way to read it. `grading` lists them."""

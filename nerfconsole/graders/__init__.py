"""Giving a reply its outcome. `grading` lists the ways to read one."""

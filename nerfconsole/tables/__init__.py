"""Reading users' tabular files, and the numbers and times in them, as people save them."""

"""What a key sets off: the dialogs that it opens, and the work that follows."""

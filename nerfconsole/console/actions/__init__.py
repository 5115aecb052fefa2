"""What a command sets off: the dialogs that it opens, and the work that follows."""

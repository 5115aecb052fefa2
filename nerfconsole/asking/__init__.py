"""One prompt, asked now of one model or of several."""

"""One document, drawn four ways: in the terminal, in the console, as Markdown and as HTML."""

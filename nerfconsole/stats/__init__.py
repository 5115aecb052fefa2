"""Pure statistical functions, in the textbook's words. docs/method.md puts them together."""

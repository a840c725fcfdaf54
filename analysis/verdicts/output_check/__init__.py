"""Whether the two sides gave the same answer. Nothing here reads a statement's text."""

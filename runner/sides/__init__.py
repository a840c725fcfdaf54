"""Starting, probing and talking to the workers of the two sides."""

"""Whether the two sides gave the same answer."""

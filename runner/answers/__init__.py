"""Making the calls of the output check."""

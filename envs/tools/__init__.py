"""The other programs that environments are made with."""

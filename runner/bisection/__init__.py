"""Which build brought a regression in."""

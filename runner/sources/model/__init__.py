"""A model's step, and the calls that it makes."""

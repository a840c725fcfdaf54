"""The account of a model's step: which operators the change is in, and what else could be."""

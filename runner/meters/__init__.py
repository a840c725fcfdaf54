"""How each metric is measured."""

"""Makes the catalogue of any package from its docstrings. See docs/how-it-works/examples.md.

`entries.py` has the steps for one callable, in order.
"""

"""What is done with a value, by its kind: one file for each, listed in `kind.py`.

`walk.py`, `guards.py` and `export.py` work on whole values, and know no kind. `growth.py` has the
terms in which a kind says how it grows.
"""

"""What the worker knows of each library under test: one file, listed in `subject.py`."""

"""Exports a library's catalogue from inside its environment. Start reading at `export.py`."""

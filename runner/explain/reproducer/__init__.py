"""Standalone scripts that show a finding. Start reading at `trials.py`, then `script.py`."""

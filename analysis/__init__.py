"""Judging and showing. Starts no process, and needs neither torch nor a GPU."""

"""Runs the benchmarks that a project has written for asv or pytest, one case at a time."""

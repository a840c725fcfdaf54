"""Merges the result files of benchmarks over models into workbooks."""

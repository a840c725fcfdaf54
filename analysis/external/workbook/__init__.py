"""Merges the result files of a sweep over models into workbooks."""

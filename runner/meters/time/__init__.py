"""Timing a case."""

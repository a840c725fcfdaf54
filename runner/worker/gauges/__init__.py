"""Clocks and other instruments."""

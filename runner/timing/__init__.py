"""Drives a pair of workers through the measurement of one case after another."""

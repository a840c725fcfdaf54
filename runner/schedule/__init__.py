"""Slots (cores and GPUs), and the scheduler that keeps them busy."""

"""This host: its cores, GPUs, limits and locks, and the slots that they are divided into."""

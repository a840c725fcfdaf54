"""The machines that a comparison measures on: what it needs of them, and this one."""

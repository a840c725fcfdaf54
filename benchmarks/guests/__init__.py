"""Programs that run inside the environments under test."""

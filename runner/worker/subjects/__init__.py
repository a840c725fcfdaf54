"""What the worker needs to know of each library under test."""

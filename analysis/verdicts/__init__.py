"""From measurements to a verdict per case, and to the cases that need another pair."""

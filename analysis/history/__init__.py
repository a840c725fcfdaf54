"""What a series of nights adds up to: regressions that come and go, and trends."""

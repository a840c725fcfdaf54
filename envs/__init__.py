"""Where code runs: finding, activating, building and describing environments."""

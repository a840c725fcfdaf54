"""What follows a confirmed change: the hunt, a diagnosis and a reproducer."""

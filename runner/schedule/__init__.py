"""The scheduler, its passes, and the slot processes that it keeps busy."""

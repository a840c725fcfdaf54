"""A user's model inside a worker: building it, and looking into its step."""

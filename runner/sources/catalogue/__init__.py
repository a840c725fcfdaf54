"""Every operator of a library that runner can call. See docs/sweeps.md."""

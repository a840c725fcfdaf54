"""Cases that are given whole, by a file or an earlier run."""

"""The source whose cases are the benchmarks that a project has written for asv or pytest."""

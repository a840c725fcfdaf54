"""Text in and out: units, tables, the values of options, and reading a file."""

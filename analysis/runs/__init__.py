"""The data of a run: its cases, its records, its manifest, and the folder that holds them."""

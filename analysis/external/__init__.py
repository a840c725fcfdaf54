"""Other tools' files: reading them, comparing them, and merging them into workbooks."""

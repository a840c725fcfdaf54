"""Readers of other harnesses' logs and result files. A format is one module, named in `formats`."""

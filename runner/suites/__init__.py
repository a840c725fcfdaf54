"""The suite API, and the built-in operators written in it. Suites never import torch."""

"""The steps of the GitHub Actions in this repository: measuring a PR, and commenting on it."""

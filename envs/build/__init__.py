"""Making environments: from a requirement, a revision, a pull request or a snapshot."""

"""The unattended comparison: refresh, measure, confirm, record, tell."""

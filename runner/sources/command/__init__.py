"""Another harness's command, whose results are the cases."""

"""From verdicts to findings: for which inputs something changed, and why."""

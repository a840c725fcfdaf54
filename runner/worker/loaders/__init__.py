"""From a case's code to something that can be called."""

"""The suite API, the built-in operators written in it, and the drawing of their cases."""

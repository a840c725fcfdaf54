"""Where cases come from. A source never imports the library under test."""

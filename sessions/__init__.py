"""The built-in example sessions."""

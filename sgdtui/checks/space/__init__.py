"""The checks for laws of several variables."""

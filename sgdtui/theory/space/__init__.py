"""Theory with several variables."""

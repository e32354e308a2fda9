"""The methods. `table` lists them, and each is imported only when it first runs."""

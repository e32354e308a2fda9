"""The closed-form, grid and descent methods, for several variables."""

"""From typed formulas to losses, gradients and step maps. Needs NumPy only."""

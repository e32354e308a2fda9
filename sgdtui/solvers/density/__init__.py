"""Laws given by a density on the line: one quadrature, and the equations that use it."""

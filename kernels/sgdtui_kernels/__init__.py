"""numba kernels: arrays in, arrays out. Importing a module compiles it, or loads it from cache."""

"""The executor: `session` compiles a request once into a flat plan of NumPy kernels, and runs it."""

"""The compiled kernels: the only code that uses numba."""

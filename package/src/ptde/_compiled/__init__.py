"""Compiling, caching, SIMD vectors and threads. Only this folder imports numba."""

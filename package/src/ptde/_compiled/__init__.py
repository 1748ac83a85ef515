"""Compiling, caching and threads. Every use of a private numba API is in this folder."""

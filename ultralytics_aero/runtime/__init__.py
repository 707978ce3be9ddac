"""Threads, memory, precision and kernels."""

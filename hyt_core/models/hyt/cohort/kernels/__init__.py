"""Triton kernels in float32, each with the function that launches it. Import this only where Triton is installed."""

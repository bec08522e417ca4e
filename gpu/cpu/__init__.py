"""The trainer's passes on the CPU, as fused numba kernels. They need no torch, which takes seconds to load."""

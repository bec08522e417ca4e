"""The back ends for CUDA and MPS, in torch and Triton. Untrusted: they know nothing of files or certificates.

`backend.py` is the way in. The trainer's step is in `step.py` for torch, and in `fused.py` and `kernels.py` for Triton.
"""

"""The trainer, in torch, on CUDA, MPS or the CPU. Untrusted: it knows nothing of files or certificates."""

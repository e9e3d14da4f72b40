"""Exits with 0 if this Python can run the benchmark as it is: it has NumPy, SciPy, and FAISS or a CUDA PyTorch."""

import sys
from importlib.util import find_spec


def has_cuda_torch() -> bool:
    if not find_spec("torch"):
        return False
    import torch

    return bool(torch.cuda.is_available())


if __name__ == "__main__":
    sys.exit(0 if find_spec("numpy") and find_spec("scipy") and (find_spec("faiss") or has_cuda_torch()) else 1)

"""Sets the environment that the peers read as they load, then runs the benchmark."""

import os
import sys

# These would hold OpenBLAS to slower kernels than it picks by itself.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
# Otherwise torch.compile starts a pool of processes, which are still loading while the next call is timed.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

if __name__ == "__main__":
    from .cli import main

    sys.exit(main())

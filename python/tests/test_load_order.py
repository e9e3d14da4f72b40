"""PyTorch and the library share a process, a card and its primary context, whichever comes first."""

import textwrap

from support import Case, package

OURS = """
    import numpy, simsheaf
    with simsheaf.Accelerator("BACKEND") as acc:
        print(acc.similarity(numpy.float32([[1, 2]]), numpy.float32([[3, 4]]), metric="dot").item())
"""
THEIRS = """
    import warnings
    warnings.simplefilter("ignore")
    import torch
    kept = globals().get("kept", 0) + torch.ones(5, device="DEVICE")
    print(kept.sum().item())
"""


class BesideTorch(Case):
    backend = device = "cpu"

    def in_turn(self, *parts: str) -> list[float]:
        if not package("torch").cuda.is_available() and self.device == "cuda":
            self.skipTest("PyTorch has no CUDA device")
        program = "".join(map(textwrap.dedent, parts)).replace("BACKEND", self.backend).replace("DEVICE", self.device)
        return [float(line) for line in self.output_of(program).split()]

    def test_the_library_first(self) -> None:
        self.assertEqual(self.in_turn(OURS, THEIRS, OURS, THEIRS), [11, 5, 11, 10])

    def test_torch_first(self) -> None:
        self.assertEqual(self.in_turn(THEIRS, OURS, THEIRS), [5, 11, 10])


class BesideTorchOnCuda(BesideTorch):
    backend = device = "cuda"


class BesideTorchOnWgpu(BesideTorchOnCuda):
    backend = "wgpu"

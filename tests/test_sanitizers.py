"""The examples, and their readers on damaged files, under AddressSanitizer and UndefinedBehaviorSanitizer.

The leak check sees the library's allocations too. SIMSHEAF_SEED gives other damage, and SIMSHEAF_EFFORT multiplies it.
"""

from __future__ import annotations

import os
import random
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

import test_mpi
from example_case import BUILD
from example_files import CLASSES, PLANAR, POINTS, SPATIAL, npy, vecs

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples-c"
MPI_EXAMPLE = EXAMPLES / "mpi_search.c"
CC = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-std=c11", "-g1", f"-I{ROOT / 'include'}", f"-I{EXAMPLES}"]
FLAGS += ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
LINK = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lsimsheaf", "-ldl", "-lpthread", "-lm"]
FILES_AT_ONCE = 500

ROWS = [[1, 2, 3], [4, 5, 6]]
MATRICES = {".fvecs": [vecs(ROWS)], ".bvecs": [vecs(ROWS, "B")], ".ivecs": [vecs(ROWS, "i")]}
MATRICES[".npy"] = [npy(ROWS), npy(ROWS, ">f2", fortran=True), npy(ROWS, "<i8", version=2), npy([ROWS[0]], shape=(3,))]
SAMPLES = {
    "matrix": MATRICES,
    "labels": {".txt": [b"cat\r\ndog\n cat \n7\n"], ".npy": [npy([CLASSES], "<i4")], ".ivecs": [vecs([CLASSES], "i")]},
    "g2o": {".g2o": [PLANAR.encode(), SPATIAL.encode(), b"# a note\nFIX 0\n" + PLANAR.encode()]},
}
NUMBERS = [0, -1, 2**31, 2**32 + 1, 2**61, 2**63, 2**64 - 1, 10**30, "1e999", "nan", "1e-320", ""]
WORDS = [b"\0", b"\n", b"\r", b" ", b",", b"(", b")", b"'", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff" * 4, bytes(4)]


def damaged(rng: random.Random, content: bytes) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(content) + 1)
        end, word = min(len(content), start + rng.choice([0, 1, 1, 4, 40])), rng.choice(WORDS)
        numbers = list(re.finditer(rb"\d+", content))
        kind = rng.randrange(6)
        if kind == 0 and numbers:
            (start, end), word = rng.choice(numbers).span(), str(rng.choice(NUMBERS)).encode()
            # Taking as much of a header's padding keeps its length right.
            content = content[:end] + content[end:].replace(b" " * (len(word) - end + start + 1) + b"\n", b" \n", 1)
        elif kind == 1:
            end = start + len(word)
        elif kind == 2:
            word = rng.randbytes(end - start)
        elif kind == 3:
            word = content[start:end] * rng.choice([0, 2, 50])
        elif kind == 4:
            end, word = len(content), b""
        content = content[:start] + word + content[end:]
    return content


class Sanitized(unittest.TestCase):
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        subprocess.run([*CC, *FLAGS, "-c", *EXAMPLES.glob("common/*.c")], cwd=cls.folder, check=True)

    def build(self, source: Path, without: str = "", compiler: list[str] = CC) -> Path:
        objects = [path for path in self.folder.glob("*.o") if path.stem not in without.split()]
        subprocess.run([*compiler, *FLAGS, "-o", self.folder / source.stem, source, *objects, *LINK], check=True)
        return self.folder / source.stem

    def output_of(self, *command: object, options: str = "") -> str:
        environment = {**os.environ, **test_mpi.OPEN_MPI, "SIMSHEAF_BACKEND": "cpu", "ASAN_OPTIONS": options}
        environment["LD_LIBRARY_PATH"] = str(BUILD / "lib")
        result = subprocess.run(list(map(str, command)), capture_output=True, env=environment, timeout=600, check=False)
        self.assertEqual(result.returncode, 0, result.stderr[-6000:].decode(errors="replace"))
        return result.stdout.decode()

    def write(self, name: str, content: bytes) -> Path:
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def test_every_example_runs_clean(self) -> None:
        points, labels = self.write("points.npy", npy(POINTS)), self.write("labels.npy", npy([CLASSES], "<i4"))
        arguments = {
            "search": [points, self.write("queries.fvecs", vecs(POINTS[:2]))],
            "posegraph": [self.write("a.g2o", SPATIAL.encode())],
            "demo": [points, labels, "-k", 3],
        }
        for source in sorted(set(EXAMPLES.glob("*.c")) - {MPI_EXAMPLE}):
            with self.subTest(source.stem):
                self.assertTrue(self.output_of(self.build(source), *arguments.get(source.stem, [])))

    def test_the_mpi_example_runs_clean(self) -> None:
        test_mpi.require_mpi(self)
        program = self.build(MPI_EXAMPLE, compiler=["mpicc"])
        # OpenMPI itself leaks.
        self.assertIn("ranks: 2", self.output_of("mpirun", "-n", 2, program, options="detect_leaks=0"))

    def test_the_readers_survive_damaged_files(self) -> None:
        program = self.build(ROOT / "tests" / "fuzz" / "readers.c", without="device fail options")
        rng = random.Random(os.environ.get("SIMSHEAF_SEED", ""))
        for reader, samples in list(SAMPLES.items()) * 2 * int(os.environ.get("SIMSHEAF_EFFORT", "1")):
            kinds = rng.choices(list(samples), [len(contents) for contents in samples.values()], k=FILES_AT_ONCE)
            paths = [self.write(f"{n}{kind}", damaged(rng, rng.choice(samples[kind]))) for n, kind in enumerate(kinds)]
            # A refusal ends an example, so it frees nothing.
            read = int(self.output_of(program, reader, *paths, options="detect_leaks=0:max_allocation_size_mb=64"))
            self.assertTrue(0 < read < len(paths), f"{reader} read {read} of {len(paths)}")
            for path in paths:
                path.unlink()


if __name__ == "__main__":
    unittest.main()

"""Runs the C examples as a user would, on every backend.

SIMSHEAF_BUILD names the folder with examples/ and lib/, SIMSHEAF_DATA the folder of public data, and SIMSHEAF_REQUIRE
the backends whose absence is a failure.
"""

from __future__ import annotations

import ctypes
import functools
import gzip
import itertools
import math
import os
import random
import re
import struct
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

BUILD = Path(os.environ.get("SIMSHEAF_BUILD") or Path(__file__).resolve().parent.parent / "build").resolve()
REQUIRED = {name.strip() for name in os.environ.get("SIMSHEAF_REQUIRE", "").split(",")}
BACKEND_NUMBERS = {"cpu": 1, "cuda": 2, "wgpu": 4}
ERROR_UNAVAILABLE = 4

Rows = Sequence[Sequence[float]]
Hits = list[list[tuple[int, float]]]


@functools.cache
def why_absent(backend: str) -> str | None:
    library = ctypes.CDLL(str(BUILD / "lib" / "libsimsheaf.so"))
    library.simsheaf_last_error.restype = ctypes.c_char_p
    status = library.simsheaf_device_count(BACKEND_NUMBERS[backend], ctypes.byref(ctypes.c_uint64()))
    if status == 0:
        return None
    message = f"{backend}: {library.simsheaf_last_error().decode()}"
    if status != ERROR_UNAVAILABLE:
        raise RuntimeError(message)
    return message


def f32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def vecs(rows: Rows, code: str = "f") -> bytes:
    return b"".join(struct.pack(f"<i{len(row)}{code}", len(row), *row) for row in rows)


def read_vecs(path: Path, code: str) -> Rows:
    content = path.read_bytes()
    (dim,) = struct.unpack_from("<i", content)
    return list(struct.iter_unpack(f"<4x{dim}{code}", content))


def npy_with_header(header: str, payload: bytes = b"", version: int = 1) -> bytes:
    length = struct.Struct("<H" if version == 1 else "<I")
    header += " " * (-(8 + length.size + len(header) + 1) % 64) + "\n"
    return b"\x93NUMPY" + bytes([version, 0]) + length.pack(len(header)) + header.encode() + payload


NPY_CODES = {
    "f2": "e",
    "f4": "f",
    "f8": "d",
    "b1": "?",
    "i1": "b",
    "i2": "h",
    "i4": "i",
    "i8": "q",
    "u1": "B",
    "u2": "H",
    "u4": "I",
    "u8": "Q",
}


def npy(
    rows: Rows, descr: str = "<f4", fortran: bool = False, version: int = 1, shape: tuple[int, ...] | None = None
) -> bytes:
    values = list(itertools.chain.from_iterable(zip(*rows, strict=True) if fortran else rows))
    payload = struct.pack(f"{descr[0].replace('|', '<')}{len(values)}{NPY_CODES[descr[1:]]}", *values)
    header = {"descr": descr, "fortran_order": fortran, "shape": (len(rows), len(rows[0])) if shape is None else shape}
    return npy_with_header(repr(header), payload, version)


def parse_hits(output: str) -> Hits:
    lines = [[hit.split(":") for hit in line.split(" ")] for line in output.splitlines()]
    return [[(int(row), f32(float(score))) for row, score in line] for line in lines]


def reference_score(metric: str, query: Sequence[float], row: Sequence[float]) -> float:
    if metric in ("l2", "sql2"):
        squared = math.fsum((a - b) ** 2 for a, b in zip(query, row, strict=True))
        return math.sqrt(squared) if metric == "l2" else squared
    dot = math.fsum(a * b for a, b in zip(query, row, strict=True))
    return dot if metric == "dot" else dot / (math.hypot(*query) * math.hypot(*row))


class ExampleCase(unittest.TestCase):
    backend = "cpu"

    def setUp(self) -> None:
        if reason := why_absent(self.backend):
            if self.backend in REQUIRED:
                self.fail(f"required by SIMSHEAF_REQUIRE, but absent: {reason}")
            self.skipTest(reason)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def data(self, name: str) -> Path:
        if not os.environ.get("SIMSHEAF_DATA"):
            self.skipTest("SIMSHEAF_DATA is not set")
        return Path(os.environ["SIMSHEAF_DATA"]).resolve() / name

    def write(self, name: str, content: bytes | str) -> Path:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def launch(self, name: str, *arguments: object, backend: str = "") -> subprocess.CompletedProcess[str]:
        libraries = os.pathsep.join(filter(None, [str(BUILD / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
        return subprocess.run(
            [str(BUILD / "examples" / name), *map(str, arguments)],
            env={**os.environ, "SIMSHEAF_BACKEND": backend or self.backend, "LD_LIBRARY_PATH": libraries},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
            check=False,
        )

    def output(self, name: str, *arguments: object, backend: str = "") -> str:
        """The stdout of a run that must succeed, on the backend asked for."""
        result = self.launch(name, *arguments, backend=backend)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn(f"device: {backend or self.backend},", result.stdout + result.stderr)
        return result.stdout

    def assert_refused(self, message: str, name: str, *arguments: object) -> None:
        result = self.launch(name, *arguments)
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertRegex(result.stderr, f"(?m)^error: .*{message}")
        if name != "demo":
            self.assertEqual(result.stdout, "")

    def energy(self, path: Path) -> float:
        word, value = self.output("posegraph", path).splitlines()[0].split(" ")
        self.assertEqual(word, "energy")
        return float(value)

    def assert_close(self, actual: float, expected: float, relative: float) -> None:
        self.assertAlmostEqual(actual, expected, delta=relative * abs(expected))


# Both edges have tau = 2 / (1/2 + 1/6) = 3 and kappa = 5. The first is 1 short, so its energy is 3. The second has the
# right translation and misses a quarter turn, which is 4 in squared Frobenius norm, so its energy is 20.
PLANAR = """\
VERTEX_SE2 0 0 0 0
VERTEX_SE2 1 2 0 1.5707963267948966
VERTEX_SE2 2 2 1 0
EDGE_SE2 0 1 1 0 1.5707963267948966 2 0 0 6 0 5
EDGE_SE2 1 2 1 0 0 2 0 0 6 0 5
"""
PLANAR_ENERGY = 23

# Vertex 0 has a quarter turn about z, from a quaternion that is not a unit one. The edge is 2 short in z with
# tau = 3 / (2/3 + 2/3 + 1/6) = 2, and misses the quarter turn with kappa = 3 / (2 * 3/4) = 2: 2 * 4 + 2 * 4 in all.
SPATIAL = """\
VERTEX_SE3:QUAT 0 0 0 0 0 0 3 3
VERTEX_SE3:QUAT 1 0 1 2 0 0 0 1
EDGE_SE3:QUAT 0 1 1 0 0 0 0 0 1 2 1 0 0 0 0 2 0 0 0 0 6 0 0 0 4 0 0 4 0 4
"""
SPATIAL_ENERGY = 16

# Two groups of six far apart. Row 2 lies in the first and has the label of the second.
POINTS = [[100.0 * (row // 6) + row, 1.0] for row in range(12)]
CLASSES = [0, 0, 1, 0, 0, 0, 1, 1, 1, 1, 1, 1]


class OnCpu(ExampleCase):
    """The results that every backend must give."""

    def test_first(self) -> None:
        result = self.launch("first")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout, "query 0: row 42, cosine 1\nquery 1: row 43, cosine 1\n")

    def test_pipeline(self) -> None:
        expected = "16 batches of 256 queries: each found its own row\nfences: 2 made, 14 reused\n"
        self.assertEqual(self.output("pipeline"), expected)

    def test_multi_device(self) -> None:
        answers, stats = self.output("multi_device").splitlines()
        self.assertEqual(answers, "100 queries on 2 accelerators: the same answers as one index")
        self.assertEqual(stats, "barrier waits: 2, transfers: 1, bytes: 25600")

    def test_search_matches_the_sift_ground_truth(self) -> None:
        files = [self.data(f"siftsmall/siftsmall_{part}.fvecs") for part in ("base", "query")]
        base, queries = (read_vecs(path, "f") for path in files)
        truth = read_vecs(self.data("siftsmall/siftsmall_groundtruth.ivecs"), "i")
        hits = parse_hits(self.output("search", *files, "-k", 100))
        self.assertEqual((len(hits), len(truth)), (100, 100))
        for query, found, nearest in zip(queries, hits, truth, strict=True):
            # The ground truth does not order ties by id, so ranks are compared by distance.
            distances = [f32(reference_score("l2", query, base[int(row)])) for row in nearest]
            self.assertEqual([score for _, score in found], distances)
            self.assertEqual(found, sorted(zip(nearest, distances, strict=True), key=lambda hit: (hit[1], hit[0])))

    def test_search_matches_brute_force_for_each_metric(self) -> None:
        rng = random.Random(1)
        # Small integers make every sum exact, so the reference has the same bits.
        base, queries = ([[rng.randint(-9, 9) for _ in range(19)] for _ in range(n)] for n in (300, 5))
        files = self.write("base.fvecs", vecs(base)), self.write("queries.fvecs", vecs(queries))
        for metric, sign in ("l2", 1), ("sql2", 1), ("dot", -1), ("cosine", -1):
            with self.subTest(metric):
                expected = []
                for query in queries:
                    keys = sorted((sign * f32(reference_score(metric, query, row)), i) for i, row in enumerate(base))
                    expected.append([(i, sign * key) for key, i in keys[:10]])
                options = () if metric == "l2" else ("--metric", metric)
                self.assertEqual(parse_hits(self.output("search", *files, *options)), expected)

    def test_search_prints_empty_slots_and_says_why(self) -> None:
        base = self.write("base.fvecs", vecs([[3, 4], [0, 1]]))
        queries = self.write("queries.fvecs", vecs([[0, 0], [math.nan, 0]]))
        result = self.launch("search", "-k", 3, base, queries)
        self.assertEqual((result.returncode, result.stdout), (0, "1:1 0:5 -1:inf\n-1:inf -1:inf -1:inf\n"))
        self.assertIn("k is more than the 2 rows", result.stderr)
        self.assertIn("queries.fvecs: row 1 has NaN", result.stderr)

    def test_search_refuses_a_base_row_with_nan(self) -> None:
        base = self.write("base.fvecs", vecs([[1, 2], [3, 4], [5, math.nan]]))
        self.assert_refused(r"base\.fvecs: .*row 2", "search", base, self.write("queries.fvecs", vecs([[0, 0]])))

    def test_posegraph_matches_the_reference_energies(self) -> None:
        # Computed in f64. The optimised ones agree with the optima that Rosen, Carlone, Bandeira and Leonard publish.
        energies = {
            "intel": 588.62199,
            "intel.optimised": 52.348227,
            "sphere2500": 2577260.05,
            "sphere2500.optimised": 1687.0059,
        }
        folder = self.data("pose-graphs")
        for name, expected in energies.items():
            with self.subTest(name):
                self.assert_close(self.energy(folder / f"{name}.g2o"), expected, 1e-4)

    def test_posegraph_lists_the_worst_edges_first(self) -> None:
        lines = self.output("posegraph", self.write("a.g2o", PLANAR)).splitlines()
        names, values = zip(*(line.rsplit(" ", 1) for line in lines), strict=True)
        self.assertEqual(names, ("energy", "edge 1 -> 2 (line 5):", "edge 0 -> 1 (line 4):"))
        for value, expected in zip(values, (PLANAR_ENERGY, 20, 3), strict=True):
            self.assert_close(float(value), expected, 1e-5)

    def test_posegraph_in_3d(self) -> None:
        self.assert_close(self.energy(self.write("a.g2o", SPATIAL)), SPATIAL_ENERGY, 1e-5)

    def test_posegraph_without_edges(self) -> None:
        self.assertEqual(self.output("posegraph", self.write("a.g2o", "VERTEX_SE2 7 1 2 3\n")), "energy 0\n")

    def test_demo_finds_the_errors_it_planted(self) -> None:
        output = self.output("demo")
        [(found, planted)] = re.findall(r"Found (\d+) of the (\d+) planted errors", output)
        self.assertGreater(int(planted), 0)
        self.assertGreaterEqual(int(found), 0.95 * int(planted))

    def test_demo_never_takes_an_item_as_its_own_neighbour(self) -> None:
        vectors = self.write("same.fvecs", vecs([[1, 1]] * 6))
        output = self.output("demo", vectors, self.write("labels.txt", "a\nb\nb\nb\nb\nb\n"), "-k", 2)
        # Ties go to the lowest ids, so row 0 is joined to rows 1 and 2, and every other row to row 0 and one more.
        self.assertRegex(output, r"energy: 14 ")
        self.assertRegex(output, r"neighbours' label\n +0 +2 of 2 +a +b\n")


class OnCuda(OnCpu):
    backend = "cuda"

    def assert_same_as_cpu(self, *files: Path) -> None:
        for metric in "l2", "sql2", "dot", "cosine":
            with self.subTest(metric):
                arguments = *files, "-k", 100, "--metric", metric
                on_cpu = self.output("search", *arguments, backend="cpu")
                self.assertEqual(self.output("search", *arguments).split("\n"), on_cpu.split("\n"))

    def test_search_prints_the_same_as_the_cpu_on_sift(self) -> None:
        self.assert_same_as_cpu(*(self.data(f"siftsmall/siftsmall_{part}.fvecs") for part in ("base", "query")))

    def test_search_prints_the_same_as_the_cpu_on_gaussian_rows(self) -> None:
        rng = random.Random(2)
        base, queries = ([[rng.gauss(0, 1) for _ in range(67)] for _ in range(n)] for n in (5000, 20))
        self.assert_same_as_cpu(self.write("base.npy", npy(base)), self.write("queries.npy", npy(queries)))


class OnWgpu(OnCuda):
    backend = "wgpu"


class VectorFiles(ExampleCase):
    def assert_reads(self, name: str, content: bytes, rows: Rows) -> None:
        """Recovers every value of the file, as its row's dot product with an axis."""
        dim = len(rows[0])
        axes = self.write("axes.fvecs", vecs([[int(i == j) for i in range(dim)] for j in range(dim)]))
        hits = parse_hits(self.output("search", axes, self.write(name, content), "-k", dim, "--metric=dot"))
        self.assertEqual([[score for _, score in sorted(line)] for line in hits], [list(map(f32, row)) for row in rows])

    def test_vecs(self) -> None:
        cases: list[tuple[str, str, Rows]] = [
            ("a.fvecs", "f", [[0.1, -2.5, 3e30], [4, 5, 1e-30]]),
            ("a.bvecs", "B", [[0, 128, 255], [1, 2, 3]]),
            ("A.IVECS", "i", [[-(2**31), -1, 2**31 - 1], [1, 2, 3]]),
        ]
        for name, code, rows in cases:
            with self.subTest(name):
                self.assert_reads(name, vecs(rows, code), rows)

    def test_npy_of_every_dtype_order_and_endianness(self) -> None:
        extremes: dict[str, list[float]] = {
            "f2": [-65504, 2**-24, 0.333251953125],
            "f4": [-3e38, 1e-30, 0.1],
            "f8": [-3e38, 1e-30, 0.1],
            "b1": [1, 1, 0],
        }
        for width in 1, 2, 4, 8:
            half = 1 << (8 * width - 1)
            extremes[f"i{width}"] = [-half, -2, half - 1]
            extremes[f"u{width}"] = [half, 2, 2 * half - 1]
        for (dtype, row), order, fortran in itertools.product(extremes.items(), "<>", (False, True)):
            descr = ("|" if dtype[1] == "1" else order) + dtype
            with self.subTest(descr, fortran=fortran):
                rows: Rows = [row, [0, 1, 0]]
                self.assert_reads("a.npy", npy(rows, descr, fortran), rows)

    def test_npy_headers(self) -> None:
        row = [1.5, -2, 3]
        payload = struct.pack("<3f", *row)
        cases = {
            "version 2": npy([row], version=2),
            "version 3": npy([row], version=3),
            "1-D": npy([row], shape=(3,)),
            "1-D Fortran": npy([row], fortran=True, shape=(3,)),
            "Python 2": npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 3L), }", payload),
            "other writer": npy_with_header('{"shape":(1,3),"fortran_order":False,"descr":"<f4"}', payload),
        }
        for name, content in cases.items():
            with self.subTest(name):
                self.assert_reads("no-extension", content, [row])

    def test_no_queries_give_no_lines(self) -> None:
        files = self.write("base.npy", npy(POINTS)), self.write("none.npy", npy([], shape=(0, 2)))
        self.assertEqual(self.output("search", *files), "")

    def test_bad_files(self) -> None:
        rows = [[1, 2], [3, 4]]
        cases = [
            ("a.fvecs", b"", "the file is empty"),
            ("a.fvecs", vecs(rows)[:-1], "truncated in row 1, at byte 12"),
            ("a.fvecs", vecs([[1, 2], [3, 4, 5]]), "row 1, at byte 12, has length 3, but row 0 has 2"),
            ("a.fvecs", struct.pack("<i", -2), "row 0 has length -2"),
            ("a.bvecs", struct.pack("<i", 2**31 - 1), "truncated in row 0"),
            ("a.fvecs", gzip.compress(vecs(rows)), "gzip"),
            ("a.npz", b"PK\x03\x04", "zip archive"),
            ("a.csv", b"1,2\n", "unknown format"),
            ("a.npy", vecs(rows), "not a .npy file"),
            ("a.npy", npy(rows)[:-1], "promises 2 x 2 values, and 3 are there"),
            ("a.npy", npy(rows, shape=(2**62, 2**62)), "truncated"),
            ("a.npy", npy(rows) * 2, "bytes follow the array"),
            ("a.npy", npy(rows, version=4), "version 4"),
            ("a.npy", npy(rows, shape=(1, 2, 2)), r"shape is \(1, 2, 2\), expected 1 or 2 dimensions"),
            ("a.npy", npy([[1]], shape=()), "expected 1 or 2 dimensions"),
            ("a.npy", npy(rows, shape=(-2, 2)), "shape .* malformed"),
            ("a.npy", npy([], shape=(2, 0)), "the rows have no values"),
            ("a.npy", npy(rows).replace(b"<f4", b"<c8"), "the dtype is '<c8'"),
            ("a.npy", npy(rows).replace(b"False", b"Maybe"), "fortran_order"),
            ("a.npy", npy_with_header("{'descr': [('x', '<f4')]}"), "structured"),
            ("a.npy", npy_with_header("{'descr': '<f4'}"), "has no 'shape'"),
            ("a.npy", npy([[1, 2], [1e300, 4]], "<f8"), "row 1, column 0 is 1e.300"),
            ("a.npy", npy([[1, 2, 3]]), "has dimension 3, but .* has 2"),
        ]
        base = self.write("base.fvecs", vecs(rows))
        for name, content, message in cases:
            with self.subTest(message):
                self.assert_refused(f"{name}.*{message}", "search", base, self.write(name, content))
        self.assert_refused("missing.npy: No such file", "search", self.folder / "missing.npy", base)
        self.assert_refused("Is a directory", "search", self.folder, base)

    def test_a_file_cut_anywhere_is_refused(self) -> None:
        for name, content in ("a.npy", npy([[1, 2]], version=2)), ("a.fvecs", vecs([[1, 2]])):
            for size in range(1, len(content)):
                with self.subTest(name, size=size):
                    path = self.write(name, content[:size])
                    self.assert_refused(f"{name}: (truncated|not a .npy file)", "search", path, path)


class PoseGraphFiles(ExampleCase):
    def test_forms_of_one_graph(self) -> None:
        ids = {"0": "8646911284551352320", "1": "-4", "2": "17"}
        renumbered = re.sub(
            r"(VERTEX_SE2) (\d)|(EDGE_SE2) (\d) (\d)",
            lambda match: " ".join(ids.get(field, field) for field in match.groups() if field),
            PLANAR,
        )
        far_away = PLANAR
        for before, after in ("0 0 0", "0 5e8 7e8"), ("1 2 0", "1 500000002 7e8"), ("2 2 1", "2 500000002 700000001"):
            far_away = far_away.replace(f"VERTEX_SE2 {before}", f"VERTEX_SE2 {after}")
        cases: dict[str, bytes | str] = {
            "CRLF": PLANAR.replace("\n", "\r\n"),
            "CR": PLANAR.replace("\n", "\r"),
            "BOM": "\ufeff" + PLANAR,
            "UTF-16LE": ("\ufeff" + PLANAR).encode("utf-16-le"),
            "UTF-16BE": ("\ufeff" + PLANAR).encode("utf-16-be"),
            "tabs and blank lines": PLANAR.replace(" ", "\t ").replace("\n", " \n\n\t"),
            "comments": "# " + "long " * 30000 + "\n" + PLANAR.replace("\n", " # note\n"),
            "FIX": "FIX 0\n" + PLANAR + "FIX 1 2\n",
            "no last newline": PLANAR.rstrip(),
            "edges first": "\n".join(reversed(PLANAR.splitlines())),
            "sparse ids": renumbered,
            "far from the origin": far_away,
            "an edge with no information": PLANAR + "EDGE_SE2 0 2 9 9 1 0 0 0 0 0 0\n",
        }
        for name, content in cases.items():
            with self.subTest(name):
                self.assertNotEqual(content, PLANAR)
                self.assert_close(self.energy(self.write("a.g2o", content)), PLANAR_ENERGY, 1e-5)

    def test_bad_lines_are_named(self) -> None:
        cases = {
            "EDGE_SE2 0 9 1 0 0 1 0 0 1 0 1": "names vertex 9",
            "EDGE_SE2 0 1 1 0 0 1 0": "EDGE_SE2 has 7 values, expected 11",
            "VERTEX_SE2" + " 3" * 40: "VERTEX_SE2 has 40 values, expected 4",
            "EDGE_SE2_XY 0 1 1 0 1 0 1": "unknown record 'EDGE_SE2_XY'",
            "VERTEX_SE2 1 0 0 0": "vertex 1 is already defined on line 2",
            "VERTEX_SE2 3.5 0 0 0": "'3.5' is not a 64-bit integer",
            "VERTEX_SE2 99999999999999999999 0 0 0": "is not a 64-bit integer",
            "VERTEX_SE2 3 0,5 0 0": "'0,5' has a comma",
            "VERTEX_SE2 3 nan 0 0": "'nan' is not a finite number",
            "VERTEX_SE2 3 1m 0 0": "'1m' is not a finite number",
            "VERTEX_SE3:QUAT 3 0 0 0 0 0 0 1": "in a 2D graph",
            "EDGE_SE2 0 1 1 0 0 1 2 0 1 0 1": "not positive definite",
            "EDGE_SE2 0 1 1 0 0 1 0 0 1 0 -1": "not positive definite",
            "EDGE_SE2 0 1 1e30 0 0 1 0 0 1 0 1": "too large for f32",
        }
        for (line, message), ending in itertools.product(cases.items(), ("\n", "\r\n")):
            with self.subTest(line, ending=ending):
                path = self.write("a.g2o", f"{PLANAR}\n# note\n{line}\n".replace("\n", ending))
                self.assert_refused(f"a.g2o:8: .*{message}", "posegraph", path)

    def test_bad_files(self) -> None:
        cases: list[tuple[bytes | str, str]] = [
            ("", " the file is empty"),
            ("# nothing\n", " the file has no VERTEX"),
            (npy([[1]]), " not a text file"),
            (PLANAR.encode("utf-16")[:-1], " truncated"),
            (SPATIAL.replace("0 0 3 3", "0 0 0 0"), "1: the quaternion"),
        ]
        for content, message in cases:
            with self.subTest(message):
                self.assert_refused(f"a.g2o:{message}", "posegraph", self.write("a.g2o", content))


class LabelFiles(ExampleCase):
    def command(self, name: str, content: bytes | str) -> tuple[object, ...]:
        return self.write("points.npy", npy(POINTS)), self.write(name, content), "-k", 5

    def test_forms_of_one_labelling(self) -> None:
        def text(*names: str, ending: str = "\n") -> str:
            return "".join(names[label] + ending for label in CLASSES)

        column = [[label] for label in CLASSES]
        cases: list[tuple[str, bytes | str, str]] = [
            ("names.txt", text("tabby cat", "dog"), "dog +tabby cat"),
            ("windows.txt", "\ufeff" + text("cat", "dog", ending=" \r\n") + "\r\n", "dog +cat"),
            ("utf16.txt", text("é猫", "🐕").encode("utf-16"), "🐕 +é猫"),
            ("quoted.csv", text("cat", "dog").replace("cat", '"cat"', 1), "dog +cat"),
            ("numbers.txt", "-0\n0.0\n1.000e+00\n0\n0\n0\n" + "1\n" * 6, "1 +0"),
            ("long.txt", text(str(2**60), str(2**60 + 1)), f"{2**60 + 1} +{2**60}"),
            ("row.npy", npy([CLASSES], "<i8", shape=(12,)), "1 +0"),
            ("column.npy", npy(column, ">f8"), "1 +0"),
            ("row.ivecs", vecs([CLASSES], "i"), "1 +0"),
            ("column.ivecs", vecs(column, "i"), "1 +0"),
        ]
        for name, content, labels in cases:
            with self.subTest(name):
                output = self.output("demo", *self.command(name, content))
                self.assertIn("12 vectors x 2 in 2 classes", output)
                self.assertIn("energy: 20 ", output)
                self.assertIn("\n1 of 12 items disagree", output)
                self.assertRegex(output, f"neighbours' label\n +2 +5 of 5 +{labels}\n")
                self.assertNotIn("planted", output)

    def test_a_name_among_numbers_gets_a_warning(self) -> None:
        for name in "n/a", "NaN":
            with self.subTest(name):
                result = self.launch("demo", *self.command("a.txt", "0\n" * 6 + f"{name}\n" + "1\n" * 5))
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertIn("in 3 classes", result.stdout)
                self.assertRegex(result.stderr, "warning: .*a.txt:7: most labels are numbers")

    def test_bad_files(self) -> None:
        cases: list[tuple[str, bytes | str, str]] = [
            ("a.txt", "a\nb\n", "has 2 labels, but .* has 12 vectors"),
            ("a.txt", "label\n" + "a\n" * 12, "has 13 labels.* header"),
            ("a.txt", "\n \n", "has no labels"),
            ("a.csv", "".join(f"{row},cat\n" for row in range(12)), "no two labels are the same"),
            ("a.npy", npy([[0, 1]] * 12), "shape is 12 x 2"),
            ("a.npy", npy([[0] * 11 + [math.nan]]), "label 11 is nan"),
            ("a.npy", npy([[2**60] * 12], "<i8"), r"label 0 .* below 2\^53"),
        ]
        for name, content, message in cases:
            with self.subTest(message):
                self.assert_refused(f"{name}.*{message}", "demo", *self.command(name, content))


class CommandLines(ExampleCase):
    def test_help(self) -> None:
        for name in "search", "posegraph", "demo":
            with self.subTest(name):
                result = self.launch(name, "--help")
                self.assertEqual(result.returncode, 0)
                self.assertIn(f"usage: {name} ", result.stdout)

    def test_mistakes(self) -> None:
        points = self.write("points.npy", npy(POINTS))
        search = "search", points, points
        self.assert_refused("expected 2 files, got 0", "search")
        self.assert_refused("expected 2 files, got 3", *search, points)
        self.assert_refused("-k needs a value", *search, "-k")
        for k in "0", "-1", "ten", "1.5", "", "9" * 30:
            self.assert_refused(f"-k is '{k}'", *search, "-k", k)
        self.assert_refused("--metric: .*nearest", *search, "--metric", "nearest")
        self.assert_refused("unknown option '--fast'", *search, "--fast")
        self.assert_refused("expected 1 file, got 0", "posegraph")
        self.assert_refused("expected 2 files, got 1", "demo", points)
        self.assert_refused("only 11 others", "demo", points, self.write("labels.txt", "a\n" * 12), "-k", 12)


if __name__ == "__main__":
    unittest.main()

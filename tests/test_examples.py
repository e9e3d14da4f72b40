"""The results of the C examples, on every backend."""

from __future__ import annotations

import math
import random
import re
import unittest
from collections.abc import Sequence
from pathlib import Path

from example_case import ExampleCase, parse_hits
from example_files import PLANAR, PLANAR_ENERGY, SPATIAL, SPATIAL_ENERGY, f32, npy, read_vecs, vecs


def reference_score(metric: str, query: Sequence[float], row: Sequence[float]) -> float:
    if metric in ("l2", "sql2"):
        squared = math.fsum((a - b) ** 2 for a, b in zip(query, row, strict=True))
        return math.sqrt(squared) if metric == "l2" else squared
    dot = math.fsum(a * b for a, b in zip(query, row, strict=True))
    return dot if metric == "dot" else dot / (math.hypot(*query) * math.hypot(*row))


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

    def test_demo_finds_the_errors_it_planted(self) -> None:
        if "llvmpipe" in self.launch("posegraph", self.write("a.g2o", "VERTEX_SE2 7 1 2 3\n")).stderr:
            self.skipTest("it is too slow on a software adapter")
        super().test_demo_finds_the_errors_it_planted()


if __name__ == "__main__":
    unittest.main()

"""What was promised still holds: the baseline of the API, and each release's client, built with its own header."""

from __future__ import annotations

import os
import sys
import tempfile
import unittest
from pathlib import Path

from source_tree import BUILD, HEADER, ROOT, output_of

sys.path.append(str(ROOT / "scripts"))
import baseline

RELEASES = sorted(path.parent for path in baseline.BASELINE.parent.glob("*/simsheaf.h"))
LIB = BUILD / "lib"


class Baseline(unittest.TestCase):
    def test_nothing_in_it_is_lost(self):
        self.assertEqual(baseline.lost(baseline.recorded(), baseline.current()), [])

    def test_nothing_is_left_out_of_it(self):
        self.assertEqual(baseline.lost(baseline.current(), baseline.recorded()), [], "run `make header`")

    def test_its_functions_are_those_exported(self):
        symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIB / "libsimsheaf.so")
        functions = {name for name in baseline.recorded() if name.startswith("function ")}
        self.assertEqual({f"function {symbol}" for symbol in symbols.split()}, functions)

    def test_it_has_all_of_every_release(self):
        self.assertNotEqual(RELEASES, [])
        for release in RELEASES:
            promised = baseline.of_header((release / "simsheaf.h").read_text())
            self.assertEqual(baseline.lost(promised, baseline.recorded()), [], release.name)

    def test_each_kind_of_break_in_the_header_is_noticed(self):
        before = baseline.of_header(HEADER)
        for old, new, blamed in [
            ("SIMSHEAF_METRIC_DOT 1", "SIMSHEAF_METRIC_DOT 99", "SIMSHEAF_METRIC_DOT"),
            ("uint32_t location;", "uint64_t inserted; uint32_t location;", "location at 8"),
            ("float thresholds[3];", "int32_t thresholds[3];", "thresholds"),
            ("simsheaf_index_reserve(", "simsheaf_index_grow(", "simsheaf_index_reserve"),
            ("SIMSHEAF_MAX_MEMBERS 1024", "SIMSHEAF_MAX_MEMBERS 1023", "SIMSHEAF_MAX_MEMBERS"),
            ("simsheaf_array *weights,", "simsheaf_array *other,", "simsheaf_graph_set_weights"),
            ("float radius,", "double radius,", "simsheaf_index_search_range"),
            ("(uint32_t level, const char", "(uint64_t level, const char", "simsheaf_log_callback"),
            ("#define SIMSHEAF_F32(", "#define SIMSHEAF_FLOAT(", "SIMSHEAF_F32"),
            ("TYPED_ARRAY(SIMSHEAF_DTYPE_F16,", "TYPED_ARRAY(SIMSHEAF_DTYPE_BF16,", "SIMSHEAF_F16"),
        ]:
            with self.subTest(new):
                self.assertIn(blamed, str(baseline.lost(before, baseline.of_header(HEADER.replace(old, new)))))
        grown = HEADER.replace("} simsheaf_launch;", "uint64_t added; } simsheaf_launch;")
        grown = grown.replace("SIMSHEAF_MAX_MEMBERS 1024", "SIMSHEAF_MAX_MEMBERS 2048")
        self.assertEqual(baseline.lost(before, baseline.of_header(grown)), [])

    def test_each_kind_of_break_in_python_is_noticed(self):
        def facts(parameters):
            return baseline.of_package({"__init__.py": f"__all__ = ['f']\ndef f({parameters}): pass"})

        for parameters in (
            "b, a=0, *, c=0",
            "a, *, b=0, c=0",
            "a, b, *, c=0",
            "a, b=0",
            "a, b=0, *, c=0, d",
            "a, b=1, *, c=0",
        ):
            self.assertNotEqual(baseline.lost(facts("a, b=0, *, c=0"), facts(parameters)), [], parameters)
        self.assertEqual(baseline.lost(facts("a, b=0, *, c=0"), facts("a, b=0, e=0, *, d=0, c=0")), [])


class Clients(unittest.TestCase):
    def test_each_runs_on_this_library(self):
        for release in RELEASES:
            with self.subTest(release.name), tempfile.TemporaryDirectory() as folder:
                client, flags = Path(folder, "client"), ["-std=c11", "-Wall", "-Wextra", "-Werror"]
                # The sanitizer sees the library's copies, so it catches one that runs past an older, shorter struct.
                libraries = f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lsimsheaf", "-fsanitize=address"
                output_of("cc", *flags, "-o", client, release / "client.c", *libraries)
                environment = {**os.environ, "SIMSHEAF_BACKEND": "cpu", "ASAN_OPTIONS": "detect_leaks=0"}
                self.assertEqual(output_of(client, cwd=Path(folder), env=environment), "ok\n")


if __name__ == "__main__":
    unittest.main()

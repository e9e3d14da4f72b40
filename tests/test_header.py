"""The header and the built libraries, as a C or C++ programmer meets them."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIB = Path(os.environ.get("SIMSHEAF_BUILD") or ROOT / "build") / "lib"
HEADER = (ROOT / "include" / "simsheaf.h").read_text()
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))
FLAGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wpadded", f"-I{ROOT / 'include'}"]

# Valid as C and as C++. It includes the header first, so that it must stand alone, and twice.
PROGRAM = r"""
#include <simsheaf.h>
#include <simsheaf.h>
#include <stdio.h>

#define CHECK(call) if ((call) != SIMSHEAF_OK) return fprintf(stderr, "%s\n", simsheaf_last_error()), 1

static uint64_t size(const simsheaf_array *array) { return array->rows * array->cols; }

int main(void) {
  const float rows[3 * 2] = {1, 0, 0, 2, 3, 4}, query[2] = {0, 1};
  float scores[2];
  int64_t ids[2];
  double f64[1] = {0};
  int32_t i32[2] = {0};
  uint32_t u32[3] = {0};
  uint64_t u64[4] = {0}, elements;
  simsheaf_accelerator_options options;
  simsheaf_accelerator *accelerator;
  simsheaf_index *index;

  elements = size(SIMSHEAF_F64(f64, 1, 1)) + size(SIMSHEAF_I32(i32, 1, 2)) + size(SIMSHEAF_U32(u32, 3, 1)) +
             size(SIMSHEAF_U64(u64, 2, 2)) + size(SIMSHEAF_HOST_ARRAY(SIMSHEAF_DTYPE_F32, rows, 3, 2)) +
             size(SIMSHEAF_BUFFER_ARRAY(SIMSHEAF_DTYPE_F32, NULL, 8, 1, 7)) +
             size(SIMSHEAF_CUDA_ARRAY(SIMSHEAF_DTYPE_F32, scores, 1, 2));

  CHECK(simsheaf_accelerator_options_init(&options, sizeof options));
  options.backend = SIMSHEAF_BACKEND_CPU;
  CHECK(simsheaf_accelerator_create(&options, &accelerator));
  CHECK(simsheaf_index_create(accelerator, 2, SIMSHEAF_METRIC_DOT, NULL, &index));
  CHECK(simsheaf_index_add(index, SIMSHEAF_F32(rows, 3, 2), NULL, NULL));
  CHECK(simsheaf_index_search(index, SIMSHEAF_F32(query, 1, 2), NULL, SIMSHEAF_F32(scores, 1, 2),
                              SIMSHEAF_I64(ids, 1, 2), NULL));
  CHECK(simsheaf_index_destroy(index));
  CHECK(simsheaf_accelerator_destroy(accelerator));
  printf("%d elements; %d:%g %d:%g\n", (int)elements, (int)ids[0], scores[0], (int)ids[1], scores[1]);
  return 0;
}
"""
PROGRAM_OUTPUT = "25 elements; 2:4 1:2\n"


def declared_functions():
    names = set(re.findall(r"\b(simsheaf_\w+)\s*\((?!\*)", re.sub(r"/\*.*?\*/", "", HEADER, flags=re.S)))
    assert "simsheaf_index_search" in names, "the header's declarations were not recognised"
    return names


class HeaderTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output_of(self, *command):
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}, timeout=300)
        self.assertEqual(done.returncode, 0, f"{shlex.join(map(str, command))}\n{done.stderr}")
        return done.stdout

    def build_and_run(self, compiler, standard, libraries=(f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lsimsheaf")):
        source = self.folder / ("main.cpp" if "++" in standard else "main.c")
        source.write_text(PROGRAM)
        program = self.folder / "main"
        self.output_of(*compiler, f"-std={standard}", *FLAGS, "-o", program, source, *libraries)
        self.assertEqual(self.output_of(program), PROGRAM_OUTPUT)
        return program

    def needed_by(self, binary):
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", self.output_of("readelf", "--dynamic", binary))
        self.assertTrue(any(name.startswith("libc.") for name in needed), needed)
        return needed

    def exported(self):
        table = self.output_of("nm", "--dynamic", "--defined-only", LIB / "libsimsheaf.so")
        return {line.split()[-1] for line in table.splitlines()}

    def test_a_program_works_in_every_c_standard(self):
        for standard in ("c99", "c11", "c17"):
            with self.subTest(standard):
                self.build_and_run(CC, standard)

    @unittest.skipUnless(shutil.which(CXX[0]), "there is no C++ compiler")
    def test_a_program_works_in_every_cpp_standard(self):
        for standard in ("c++11", "c++14", "c++17", "c++20"):
            with self.subTest(standard):
                self.build_and_run(CXX, standard)

    def test_a_program_works_with_the_static_library(self):
        program = self.build_and_run(CC, "c11", (LIB / "libsimsheaf.a", "-ldl", "-lpthread", "-lm"))
        self.assertNotIn("libsimsheaf.so", self.needed_by(program))

    def test_every_function_is_documented(self):
        documented = re.findall(r"/\*\*\n \* \S.*\n(?: \*(?: .*)?\n)* \*/\n[\w *]*?\b(simsheaf_\w+)\(", HEADER)
        self.assertEqual(declared_functions() - set(documented), set())

    def test_every_function_is_exported(self):
        self.assertEqual(declared_functions() - self.exported(), set())

    def test_nothing_else_is_exported(self):
        self.assertEqual(self.exported() - declared_functions(), set())

    def test_the_library_links_nothing_of_cuda(self):
        library = LIB / "libsimsheaf.so"
        self.assertEqual([name for name in self.needed_by(library) if re.match(r"lib(cu|nv)", name)], [])
        imports = self.output_of("nm", "--dynamic", "--undefined-only", library)
        self.assertEqual(re.findall(r" ((?:cu[A-Z]|cuda|cublas|nvrtc)\w*)", imports), [])


if __name__ == "__main__":
    unittest.main()

"""The kernels that racecheck is told to pass over. One too many would hide its races."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from source_tree import ROOT

FUNCTIONS = """
.extern .shared .align 16 .b8 ring[];
.extern .func (.param .b32 result) elsewhere(.param .b32 value);
.func (.param .b32 result) stores(.param .b32 value);
.func (.param .b32 result) passes_on(
.param .b32 value
)
{
call.uni (retval0),
stores,
(param0);
}
.func (.param .b32 result) stores(.param .b32 value)
{
st.shared.u32 [%r1], %r2;
}
.func recurses$1()
{
ld.shared.u32 %r1, [%r2];
}
.func recurses()
{
call.uni recurses, ();
}
"""


def kernel(name, body="ret;"):
    return f".visible .entry {name}(\n.param .u64 op\n)\n.maxntid 128, 1, 1\n{{\n{body}\n}}\n"


def unshared(paths):
    return subprocess.check_output(
        [sys.executable, ROOT / "scripts" / "unshared_kernels.py", *paths], text=True
    ).split()


class Kernels(unittest.TestCase):
    def test_any_way_to_reach_shared_memory_keeps_a_kernel_checked(self):
        kernels = [
            kernel("plain"),
            kernel("direct", "ld.shared.u32 %r1, [%r2];"),
            kernel("two_calls_away", "call.uni (retval0),\npasses_on,\n(param0);"),
            kernel("recursive", "call.uni\nrecurses,\n();"),
            kernel("namesake", "call.uni recurses$1, ();"),
            kernel("generic_address", "st.u32 [ring], %r1;"),
            kernel("unread_call", "call.uni /* a remark */ recurses, ();"),
            kernel("by_pointer", "call (retval0),\n%rd1,\n(param0), prototype;"),
            kernel("external", "call.uni (retval0),\nelsewhere,\n(param0);"),
            kernel("in_one_module"),
        ]
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder) / name for name in ("a.ptx", "b.ptx")]
            paths[0].write_text(kernel("in_one_module", "cvta.shared.u64 %rd1, %rd2;"))
            paths[1].write_text(FUNCTIONS + "".join(kernels))
            self.assertEqual(unshared(paths), ["plain", "recursive"])

    def test_the_librarys_own(self):
        names = set(unshared((ROOT / "cuda" / "generated").glob("*.ptx")))
        self.assertLessEqual({"copy_rows", "score_chosen"}, names)
        self.assertFalse(names & {"screen_hopper", "rescore", "serve", "multiply_whole", "staged_4"})

"""The library as a guest in a C process: runs the programs of tests/host on each backend.

SIMSHEAF_BUILD names the folder that holds tests/ and lib/. A backend that is absent is skipped, unless it is in the
comma-separated SIMSHEAF_REQUIRE.
"""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("SIMSHEAF_BUILD") or Path(__file__).resolve().parents[1] / "build").resolve()
REQUIRED = [name.strip() for name in os.environ.get("SIMSHEAF_REQUIRE", "").split(",")]
EXIT_SKIPPED = 77


class EveryBackend:
    backend: str
    reload_rounds: int

    def launch(self, program, *arguments, **variables):
        # Without this one, Mesa complains to a program that asks Vulkan for windows.
        environment = {name: value for name, value in os.environ.items() if name != "XDG_RUNTIME_DIR"}
        return subprocess.run(
            [BUILD / "tests" / program, BUILD / "lib" / "libsimsheaf.so", *arguments],
            env={**environment, "SIMSHEAF_BACKEND": self.backend, **variables},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def check(self, program, *arguments, **variables):
        """The program checks its own results. Since it prints nothing when they hold, any output is the library's."""
        result = self.launch(program, *arguments, **variables)
        if result.returncode == EXIT_SKIPPED and self.backend not in REQUIRED:
            self.skipTest(result.stderr.strip())
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""), result.stderr)

    def new_path(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name, "file")

    def test_a_cancelled_thread_ends_after_its_call(self):
        self.check("cancel", self.new_path())

    def test_fork_before_and_after_first_use(self):
        self.check("fork")

    def test_unload_on_a_thread(self):
        self.check("unload_on_thread")

    def test_reloading_leaves_no_threads(self):
        self.check("reload", str(self.reload_rounds))

    def test_float_mode_changes_nothing(self):
        self.check("float_mode")

    def test_exit_with_a_resident_object_running(self):
        self.check("resident_exit")

    def test_exit_with_work_in_flight(self):
        # With no cache, Mesa is still compiling kernels at each of these times.
        for microseconds in 0, 3_000, 30_000, 100_000, 300_000:
            with self.subTest(microseconds):
                self.check("exit_busy", str(microseconds), MESA_SHADER_CACHE_DISABLE="true")

    def test_calls_from_exit_handlers_and_a_small_stack(self):
        self.check("odd_threads")

    def test_prints_nothing(self):
        self.check("quiet")


class Cpu(EveryBackend, unittest.TestCase):
    backend = "cpu"
    reload_rounds = 100

    def test_a_pinned_thread_exits_in_a_forked_child(self):
        self.check("fork_pinned")

    def test_two_copies_refuse_each_others_handles(self):
        self.check("two_copies", shutil.copy(BUILD / "lib" / "libsimsheaf.so", self.new_path()))

    def test_a_save_and_a_load_with_a_full_heap(self):
        self.check("full_heap", self.new_path())

    def test_each_large_allocation_can_be_refused(self):
        self.check("refused_allocations", self.new_path())


class Cuda(EveryBackend, unittest.TestCase):
    backend = "cuda"
    # The driver builds a new context in each round.
    reload_rounds = 10

    def test_current_context_is_kept(self):
        self.check("cuda_context")

    def test_synchronising_beside_a_resident_kernel(self):
        self.check("cuda_resident")

    def test_a_resident_kernel_that_is_crowded_out_starts_again(self):
        self.check("cuda_crowded")

    def test_raw_pointers(self):
        self.check("cuda_pointers")

    def test_wrapped_streams(self):
        self.check("cuda_streams")

    def test_a_lost_context_stays_lost(self):
        self.check("cuda_lost")

    def test_the_host_may_capture_a_graph_meanwhile(self):
        self.check("cuda_capture")


class Wgpu(EveryBackend, unittest.TestCase):
    backend = "wgpu"
    # The adapter is opened, and its kernels are compiled, in each round.
    reload_rounds = 10

    def test_exit_handlers_are_served_until_the_driver_ends(self):
        self.check("exit_late", MESA_SHADER_CACHE_DISABLE="true")

    def test_no_driver_is_unavailable_and_names_the_package(self):
        result = self.launch("fork", VK_ICD_FILENAMES=os.devnull, VK_DRIVER_FILES=os.devnull)
        self.assertEqual(result.returncode, EXIT_SKIPPED, result.stderr)
        self.assertIn("mesa-vulkan-drivers", result.stderr)

    def test_no_loader_is_unavailable_and_the_cpu_works(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "libvulkan.so.1").touch()
            absent = self.launch("fork", LD_LIBRARY_PATH=folder)
            fallback = self.launch("fork", LD_LIBRARY_PATH=folder, SIMSHEAF_BACKEND="", CUDA_VISIBLE_DEVICES="")
        self.assertEqual(absent.returncode, EXIT_SKIPPED, absent.stderr)
        self.assertIn("Vulkan", absent.stderr)
        self.assertEqual((fallback.returncode, fallback.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()

"""The verdicts of `run sanitize`, with stand-ins for the suite and for compute-sanitizer, which needs a GPU."""

import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from itertools import groupby
from pathlib import Path

from source_tree import ROOT

# The last word of a trial's name says what it does.
SUITE = """
import os, sys, time
trials = os.environ["TRIALS"].split()
if "--list" in sys.argv:
    sys.exit(print(*(f"{trial}: test" for trial in trials), sep="\\n"))
assert {"--exact", "--format=json"} <= set(sys.argv)
status = 0
for trial in (trial for trial in trials if f"--skip={trial}" not in sys.argv):
    with open("begun", "a") as begun:
        print(trial, os.getpid(), file=begun)
    deed = trial.split("/")[-1] if "MENDED" not in os.environ else ""
    if deed == "warns":
        print("========= Error in printing record")
    if deed in ("loses", "races"):
        with open("hazards", "a") as hazards:
            print(file=hazards)
    if deed == "loses":
        print("========= Internal Sanitizer Error: Detected a failure to track a kernel launch. Future records")
    if deed == "hangs":
        time.sleep(600)
    if deed == "crashes":
        os.abort()
    status |= deed == "fails"
    event = {"fails": "failed", "skips": "ignored"}.get(deed, "ok")
    print(f'{{ "type": "test", "name": "{trial}", "event": "{event}" }}')
sys.exit(status)
"""
SANITIZER = """
import pathlib, subprocess, sys
hazards = pathlib.Path("hazards")
hazards.write_text("")
start = next(place for place, word in enumerate(sys.argv) if word.endswith("/suite"))
with open("options", "a") as options:
    print(*sys.argv[7:start], file=options)
print("========= COMPUTE-SANITIZER")
status = subprocess.call(sys.argv[start:])
if status < 0:
    print("========= Error: process didn't terminate successfully")
    print("=========     The application may have hit an error when dereferencing Unified Memory from the host.")
if status:
    print("========= Target application returned an error")
if "--leak-check" in sys.argv:
    print("========= LEAK SUMMARY: 0 bytes leaked in 0 allocations")
summary = "ERROR SUMMARY: 0 errors"
if "racecheck" in sys.argv:
    count = len(hazards.read_text())
    summary = f"RACECHECK SUMMARY: {count} hazards displayed ({count} errors, 0 warnings)"
    status = 99 if count else status
if "--no-summary" not in sys.argv:
    print("=========", summary)
sys.exit(status)
"""


def is_running(process):
    try:
        return Path(f"/proc/{process}/cmdline").read_bytes() != b""
    except OSError:
        return False


class Script(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        for name, source in ("suite", SUITE), ("compute-sanitizer", SANITIZER), ("begun", None):
            (self.folder / name).write_text(f"#!/usr/bin/env python3\n{source}" if source else "")
            (self.folder / name).chmod(0o755)

    def start(self, trials, *arguments, **variables):
        path = f"{self.folder}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "TRIALS": trials, "PYTHONUNBUFFERED": "1", **variables}
        command = [sys.executable, ROOT / "scripts" / "sanitize.py", "--suite=suite", "--record=record", "--jobs=1"]
        return subprocess.Popen(
            [*command, *arguments],
            cwd=self.folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run_script(self, status, trials, *arguments, **variables):
        process = self.start(trials, *arguments, **variables)
        output = process.communicate(timeout=120)[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def verdicts(self):
        return dict(line.split("\t")[1:3] for line in (self.folder / "record").read_text().splitlines())

    def begun(self):
        return [line.split() for line in (self.folder / "begun").read_text().splitlines()]

    def processes(self):
        """The trials of each, and the options that the sanitizer got beyond its usual ones. They are then forgotten."""
        trials = [[trial for trial, _ in group] for _, group in groupby(self.begun(), key=lambda line: line[1])]
        options = (self.folder / "options").read_text().splitlines()
        for name in "begun", "options", "record":
            (self.folder / name).write_text("")
        return list(zip(trials, options, strict=True))

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def interrupt(self, begun, trials, *arguments):
        process = self.start(trials, *arguments)
        self.wait_until(lambda: len(self.begun()) == begun)
        process.send_signal(signal.SIGTERM)
        output = process.communicate(timeout=60)[0]
        self.assertEqual(process.returncode, 1, output)
        return output

    def test_each_chosen_trial_runs_once(self):
        chosen = [f"cuda/{number}" for number in range(11)] + ["cuda-sm80/1", "cuda/skips"]
        never = ["cuda/resident/frees_and_loads_under_traffic", "cuda/sequences/large_load_of_64_threads_leaks_nothing"]
        trials = " ".join(["cpu/1", "cuda/large", *never, *chosen])
        output = self.run_script(0, trials, "--jobs=3", "--batch=3", "--skip=*large", "--tool=racecheck")
        self.assertIn("racecheck: of 13 trials, 12 clean, 1 skipped", output)
        self.assertCountEqual([trial for trial, _ in self.begun()], chosen)

    def test_a_trial_that_needs_an_option_under_racecheck_gets_it_alone(self):
        first, adds, timeout, *last = ["cuda/a", "cuda/during_adds", "cuda/timeout_changes_nothing", "cuda/b", "cuda/c"]
        trials = " ".join([first, adds, timeout, *last])
        self.run_script(0, trials, "--tool=racecheck")
        self.assertEqual(
            self.processes(),
            [([first], ""), ([adds], "--force-blocking-launches"), ([timeout], "--launch-count=6"), (last, "")],
        )
        self.run_script(0, timeout, "--tool=racecheck", "--options=--launch-count 40")
        self.assertEqual(self.processes(), [([timeout], "--launch-count 40")])
        self.run_script(0, trials)
        self.assertEqual(self.processes(), [(trials.split(), "")])

    def test_the_trials_that_it_names_exist(self):
        script = runpy.run_path(ROOT / "scripts" / "sanitize.py")
        cases = "".join(path.read_text() for path in (ROOT / "tests" / "suite" / "cases").rglob("*.rs"))
        patterns = [*script["NEVER_RUN"], *script["NEVER_RACECHECKED"], *script["RACECHECK_NEEDS"]]
        self.assertEqual([pattern for pattern in patterns if f"fn {pattern.split('/')[-1]}(" not in cases], [])

    def test_only_racecheck_leaves_out_the_load_and_it_says_so(self):
        trials = "cuda/a cuda/load_of_64_threads"
        self.assertIn("cuda/load_of_64_threads is left out", self.run_script(0, trials, "--tool=racecheck"))
        self.assertEqual(self.processes(), [(["cuda/a"], "")])
        self.assertNotIn("left out", self.run_script(0, trials))
        self.assertEqual(self.processes(), [(trials.split(), "")])

    def test_a_lost_launch_is_not_clean_but_a_later_run_can_be(self):
        self.run_script(1, "cuda/a cuda/loses", "--tool=racecheck")
        self.assertEqual(self.verdicts(), {"cuda/a": "untracked", "cuda/loses": "untracked"})
        self.assertIn("2 clean", self.run_script(0, "cuda/a cuda/loses", "--tool=racecheck", MENDED="1"))

    def test_a_lost_launch_hides_no_report_failure_or_crash(self):
        trials = "cuda/1/loses cuda/warns cuda/2/loses cuda/fails cuda/3/loses cuda/crashes cuda/4/loses cuda/races"
        self.run_script(1, trials, "--tool=racecheck", "--batch=2")
        self.assertEqual(self.verdicts(), dict.fromkeys(trials.split(), "reported"))

    def test_a_lost_launch_before_an_interruption_blames_no_trial(self):
        self.interrupt(2, "cuda/loses cuda/hangs", "--tool=racecheck")
        self.assertEqual(self.verdicts(), {"cuda/hangs": "stopped"})

    def test_only_racecheck_passes_over_kernels_with_no_shared_memory(self):
        (self.folder / "unshared-kernels.txt").write_text("fold\nsift\n")
        for tool, options in ("racecheck", "--kernel-name-exclude regex=^(fold|sift)$"), ("memcheck", ""):
            self.run_script(0, "cuda/a", f"--tool={tool}")
            self.assertEqual(self.processes(), [(["cuda/a"], options)])

    def test_a_report_counts_against_its_process_whatever_the_status(self):
        output = self.run_script(1, "cuda/a cuda/warns cuda/b", "--batch=2")
        self.assertIn("Error in printing record", output)
        self.assertEqual(self.verdicts(), {"cuda/a": "reported", "cuda/warns": "reported", "cuda/b": "clean"})

    def test_a_failure_or_a_crash_is_not_clean_and_the_rest_still_run(self):
        self.run_script(1, "cuda/a cuda/fails cuda/crashes cuda/b", "--batch=2")
        expected = dict.fromkeys(["cuda/a", "cuda/fails", "cuda/crashes"], "failed") | {"cuda/b": "clean"}
        self.assertEqual(self.verdicts(), expected)

    def test_a_tool_that_gives_no_summary_has_not_checked(self):
        self.run_script(1, "cuda/a", "--options=--no-summary --leak-check full")
        self.assertEqual(self.verdicts(), {"cuda/a": "failed"})
        self.run_script(0, "cuda/a", "--options=--leak-check full")

    def test_only_skips_is_no_success(self):
        self.assertIn("1 skipped", self.run_script(1, "cuda/skips"))

    def test_the_limit_stops_one_trial_and_its_process(self):
        self.run_script(1, "cuda/a cuda/hangs cuda/b", "--limit=8")
        self.assertEqual(self.verdicts(), {"cuda/a": "clean", "cuda/hangs": "stopped", "cuda/b": "clean"})
        # The process that was stopped gave no summary for the first.
        self.assertEqual([trial for trial, _ in self.begun()], ["cuda/a", "cuda/hangs", "cuda/a", "cuda/b"])
        self.wait_until(lambda: not is_running(dict(self.begun())["cuda/hangs"]))

    def test_an_interrupted_run_leaves_no_process_and_is_taken_up_again(self):
        trials = "cuda/a cuda/hangs cuda/b"
        self.assertIn("1 clean, 1 not run, 1 stopped", self.interrupt(2, trials, "--batch=1"))
        self.wait_until(lambda: not is_running(self.begun()[1][1]))
        self.assertIn("3 clean", self.run_script(0, trials, "--batch=1", MENDED="1"))
        self.assertEqual([trial for trial, _ in self.begun()[2:]], ["cuda/b", "cuda/hangs"])

    def test_an_interruption_loses_no_report_or_failure_of_any_process(self):
        trials = "cuda/warns cuda/1/hangs cuda/fails cuda/2/hangs cuda/a cuda/b"
        self.assertIn("Error in printing record", self.interrupt(4, trials, "--jobs=2", "--batch=2"))
        expected = dict.fromkeys(trials.split()[:2], "reported") | dict.fromkeys(trials.split()[2:4], "failed")
        self.assertEqual(self.verdicts(), expected)

    def test_a_record_holds_for_one_tool_and_its_options(self):
        for arguments in [], [], ["--tool=synccheck"], ["--options=--kernel-name 'regex=a|b'"]:
            self.run_script(0, "cuda/a", *arguments)
        self.assertEqual(len(self.begun()), 3)

    def test_a_report_that_does_not_come_again_still_counts(self):
        self.run_script(1, "cuda/warns")
        self.assertIn("cuda/warns was reported", self.run_script(1, "cuda/warns", MENDED="1"))

    def test_bad_arguments_are_named(self):
        self.assertIn("'cuda/b*'", self.run_script(1, "cuda/a", "cuda/a", "cuda/b*"))
        self.assertIn("--jobs", self.run_script(2, "cuda/a", "--jobs=0"))
        (self.folder / "record").write_text("some other file\n")
        self.assertIn("record:1", self.run_script(1, "cuda/a"))
        self.assertEqual((self.folder / "record").read_text(), "some other file\n")
        self.assertEqual(self.begun(), [])

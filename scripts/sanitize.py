"""Runs trials of the suite under compute-sanitizer, in several processes, and gives each trial a verdict.

A process runs a batch of trials one after another, as the sanitizer is slow both to start and to serve several threads.
It prints its reports apart from the suite's lines, so a report counts against every trial that its process had begun.
"""

import argparse
import asyncio
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]
NEVER_RUN = [
    # A sanitizer makes every launch of this trial wait out the resident kernel's ten seconds.
    "*/frees_and_loads_under_traffic",
    # This one would take the growth of the sanitizer's heap for a leak. `load_of_64_threads` makes the same calls.
    "*/large_load_of_64_threads_leaks_nothing",
]
NEVER_RACECHECKED = [
    # The tool loses launches when many threads create and destroy streams. `of_any_calls` makes these calls from one.
    "*/load_of_64_threads",
    # This one would take hours. `tasks_from_eight_threads` is the same trial with 800 tasks.
    "*/large_million_tasks",
]
# Under racecheck each of these has a process of its own, with one more option.
RACECHECK_NEEDS = {
    # It can lose track of launches that are made from several threads.
    "*/during_adds": "--force-blocking-launches",
    "*/searches_see_whole_versions": "--force-blocking-launches",
    "*/each_search_sees_a_whole_one": "--force-blocking-launches",
    # With launches that do not block, the tool takes tens of gigabytes of the host's memory in these.
    "*/search/several_segments": "--force-blocking-launches",
    "*/search/every_dimension": "--force-blocking-launches",
    # This one repeats a search until it takes under 100 ms, which a checked one never does.
    "*/timeout_changes_nothing": "--launch-count=6",
    # This one repeats the same launches for each of its updates.
    "*/large_no_drift_in_100000_updates": "--launch-count=1000",
}
# Beside the suite, from `unshared_kernels.py`. Each launch that racecheck follows costs milliseconds.
UNSHARED_KERNELS = "unshared-kernels.txt"
ERROR_STATUS = 99
PREFIX = "========="
# Any other line of the tool's is a report, as the exit status need not show a warning or a fault of its own.
ROUTINE = {"", "COMPUTE-SANITIZER", "LEAK SUMMARY: 0 bytes leaked in 0 allocations"}
SUMMARIES = {"ERROR SUMMARY: 0 errors", "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"}
SUITE_FAILED = (
    "Target application returned an error",
    "Error: process didn't terminate successfully",
    "The application may have hit an error",
)
# racecheck says it of correct programs too, and counts it as a hazard in its summary.
LOST_LAUNCH = "Internal Sanitizer Error: Detected a failure to track a kernel launch"
ENDING = re.compile(r'\{ "type": "test", "name": "([^"]+)", "event": "(ok|ignored|failed)"')
VERDICTS = {"ok": "clean", "ignored": "skipped", "failed": "failed"}
GOOD, BAD = {"clean", "skipped"}, {"reported", "failed"}


@dataclass
class Run:
    """What one process did."""

    lines: list[str] = field(default_factory=list)
    verdicts: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    seconds_after_the_last: float = 0
    # None if it was stopped, at the limit or by an interruption.
    status: int | None = None
    interrupted: bool = False


async def watch(command: list[str], limit: float | None, interruption: asyncio.Future[None]) -> Run:
    """Runs a command until it ends, until no trial has ended for `limit` seconds, or until the `interruption`."""
    process = await asyncio.create_subprocess_exec(
        *command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True, limit=1 << 28
    )
    assert process.stdout
    run, since = Run(), time.monotonic()

    def time_left() -> float | None:
        return None if limit is None else since + limit - time.monotonic()

    def kill(_: object = None) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    interruption.add_done_callback(kill)
    try:
        while line := await asyncio.wait_for(process.stdout.readline(), time_left()):
            run.lines.append(line.decode(errors="replace").rstrip())
            if ending := ENDING.search(run.lines[-1]):
                run.verdicts[ending[1]] = VERDICTS[ending[2]]
                run.seconds[ending[1]] = time.monotonic() - since
                since = time.monotonic()
        run.status = await asyncio.wait_for(process.wait(), time_left())
    except asyncio.TimeoutError:
        pass
    finally:
        interruption.remove_done_callback(kill)
        kill()
    if interruption.done() and run.status == -signal.SIGKILL:
        run.status, run.interrupted = None, True
    run.seconds_after_the_last = time.monotonic() - since
    await process.wait()
    return run


def judge(batch: list[str], run: Run) -> dict[str, str]:
    """The verdicts of the trials. Those that get none are still to be run."""
    said = {line.partition(PREFIX)[2].strip() for line in run.lines if LOST_LAUNCH not in line} - ROUTINE
    lost = sum(LOST_LAUNCH in line for line in run.lines)
    unfinished = [trial for trial in batch if trial not in run.verdicts][:1]
    begun = [*run.verdicts, *unfinished]
    ended_well = run.status == ERROR_STATUS and not unfinished and "failed" not in run.verdicts.values()
    if lost and ended_well and [line.partition(" hazard")[0] for line in said] == [f"RACECHECK SUMMARY: {lost}"]:
        return dict.fromkeys(begun, "untracked")
    if not all(line.startswith(SUITE_FAILED) for line in said - SUMMARIES):
        return dict.fromkeys(begun, "reported")
    # Only at its end does the tool say that it never attached, so the trials before a stop are not known to be clean.
    if run.status is None and (unfinished or run.interrupted) and "failed" not in run.verdicts.values():
        return dict.fromkeys(unfinished, "stopped")
    if run.status == 0 and not unfinished and not lost and said and said <= SUMMARIES:
        return run.verdicts
    return dict.fromkeys(begun, "failed")


class Record:
    """The verdicts of one tool with one list of options. The file can hold those of others too."""

    def __init__(self, path: Path | None, check: str) -> None:
        self.path, self.check, self.verdicts = path, check, dict[str, str]()
        # A race need not show in every run, so a later clean one does not wipe it out.
        self.blamed = set[str]()
        if path:
            path.touch()
            for number, line in enumerate(path.read_text().splitlines(), 1):
                fields = line.split("\t")
                if len(fields) != 4:
                    sys.exit(f"{path}:{number}: expected a tool, a trial, a verdict and seconds, with tabs between")
                if fields[0] == check:
                    self.note(fields[1], fields[2])

    def note(self, trial: str, verdict: str) -> None:
        self.verdicts[trial] = verdict
        if verdict in BAD:
            self.blamed.add(trial)

    def add(self, trial: str, verdict: str, seconds: float) -> None:
        self.note(trial, verdict)
        line = f"{self.check}\t{trial}\t{verdict}\t{seconds:.1f}"
        print(line, flush=True)
        if self.path:
            with self.path.open("a") as file:
                print(line, file=file)


def own_options(args: argparse.Namespace, trial: str) -> list[str]:
    """What the trial needs beyond the user's options. The sanitizer takes each at most once."""
    if args.tool != "racecheck":
        return []
    given = {option.partition("=")[0] for option in args.options}
    needs = [need for pattern, need in RACECHECK_NEEDS.items() if fnmatchcase(trial, pattern)]
    return [need for need in needs if need.partition("=")[0] not in given]


def take_batch(args: argparse.Namespace, waiting: deque[str]) -> list[str]:
    # Smaller batches at the end keep every process busy.
    size = min(args.batch, 1 + (len(waiting) - 1) // args.jobs)
    batch = [waiting.popleft()]
    while len(batch) < size and not any(own_options(args, trial) for trial in (batch[0], waiting[0])):
        batch.append(waiting.popleft())
    return batch


async def run_all(args: argparse.Namespace, tool: list[str], listed: list[str], due: list[str], record: Record) -> None:
    waiting, interruption = deque(due), asyncio.Future[None]()
    suite = [str(args.suite.resolve()), "--format=json", "--test-threads=1", "--exact"]

    async def work() -> None:
        while waiting and not interruption.done():
            batch = sorted(take_batch(args, waiting), key=listed.index)
            # The suite takes one filter, so a process gets its share by skipping all the rest.
            skips = [f"--skip={trial}" for trial in listed if trial not in batch]
            run = await watch([*tool, *own_options(args, batch[0]), *suite, *skips], args.limit, interruption)
            verdicts = judge(batch, run)
            waiting.extend(trial for trial in batch if trial not in verdicts)
            if BAD & set(verdicts.values()):
                print(*run.lines, "stopped" if run.status is None else f"exit status {run.status}", sep="\n")
            for trial, verdict in verdicts.items():
                record.add(trial, verdict, run.seconds.get(trial, run.seconds_after_the_last))

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, interruption.cancel)
    await asyncio.gather(*(work() for _ in range(args.jobs)))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run sanitize", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["cuda*"], metavar="PATTERN", help="trials to run, as in a shell (cuda*)")
    add("--skip", action="append", default=[], metavar="PATTERN", help="trials to leave out, such as '*large*'")
    add("--tool", choices=TOOLS, default=TOOLS[0])
    add("--options", type=shlex.split, default=[], help="more for the sanitizer, as --options='--padding 64'")
    add("--jobs", type=positive, default=8, help="processes at once (8)")
    add("--batch", type=positive, default=8, help="trials in a process (8); 1 ties a report to its trial")
    add("--limit", type=positive, metavar="SECONDS", help="stop a trial that takes longer")
    add(
        "--record",
        type=Path,
        metavar="FILE",
        help="add the verdicts to it, and leave out what it has as clean or skipped",
    )
    add("--suite", type=Path, default=Path(__file__).parent / "tests" / "suite", help="the suite's program")
    return parser.parse_intermixed_args()


def matches(trial: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(trial, pattern) for pattern in patterns)


def choose(args: argparse.Namespace, listed: list[str]) -> list[str]:
    """The trials that were asked for, but for those that the tool cannot check, which it names."""
    chosen = []
    for trial in listed:
        if not matches(trial, args.patterns) or matches(trial, args.skip):
            continue
        if matches(trial, NEVER_RUN) or (args.tool == "racecheck" and matches(trial, NEVER_RACECHECKED)):
            print(f"{trial} is left out, as {args.tool} cannot check it", flush=True)
        else:
            chosen.append(trial)
    for pattern in args.patterns:
        if not any(fnmatchcase(trial, pattern) for trial in chosen):
            sys.exit(f"no trial that can be run matches {pattern!r}")
    return chosen


def main() -> int:
    args = parse_arguments()
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda") / "bin"
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if not sanitizer:
        sys.exit(f"compute-sanitizer is neither on the PATH nor in {toolkit}")
    listed = re.findall(r"(?m)^(\S+): test$", subprocess.check_output([args.suite.resolve(), "--list"], text=True))
    chosen = choose(args, listed)

    record = Record(args.record, shlex.join([args.tool, *args.options]))
    tool = [sanitizer, "--tool", args.tool, "--target-processes", "all", "--error-exitcode", str(ERROR_STATUS)]
    tool += args.options
    unshared = args.suite.parent / UNSHARED_KERNELS
    if args.tool == "racecheck" and unshared.exists():
        tool += ["--kernel-name-exclude", f"regex=^({'|'.join(unshared.read_text().split())})$"]
    due = [trial for trial in chosen if record.verdicts.get(trial) not in GOOD]
    # What has been tried goes last, so that a second run gets further than the first.
    due.sort(key=lambda trial: trial in record.verdicts)
    asyncio.run(run_all(args, tool, listed, due, record))

    counts = Counter(record.verdicts.get(trial, "not run") for trial in chosen)
    print(f"{record.check}: of {len(chosen)} trials,", ", ".join(f"{n} {name}" for name, n in sorted(counts.items())))
    blamed = [trial for trial in chosen if trial in record.blamed]
    for trial in blamed:
        if record.verdicts[trial] not in BAD:
            print(f"{trial} was reported or failed in an earlier run")
    return 0 if counts["clean"] and set(counts) <= GOOD and not blamed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))

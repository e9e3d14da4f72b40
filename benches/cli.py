"""Chooses the workloads, runs each in turn and prints its row."""

import argparse
import gc
import platform
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import simsheaf
from simsheaf import _abi

from . import changes, chart, energy, pairs, ranges, search, transfer
from .devices import DISTRIBUTIONS, Cuda, Device, Host
from .library import CallError, UnavailableError
from .timing import HEADING, LEGEND, MismatchError, Result
from .workloads import (
    WORKLOADS,
    Adds,
    Energy,
    Filtered,
    Growth,
    HostPlaced,
    Overlap,
    Pairs,
    Range,
    Search,
    Threads,
    Update,
    Updated,
    Upload,
    Workload,
    sweep,
)

# Those that the reference and the peers have.
SHAPE_METRICS = ("cosine", "dot", "l2", "sql2")


def shape(text: str) -> tuple[int, int, int, int, str]:
    *counts, metric = text.split(",")
    queries, rows, dim, k = map(int, counts)
    if metric not in SHAPE_METRICS or min(queries, dim, k) < 1 or k > rows:
        raise argparse.ArgumentTypeError(f"expected positive counts, K <= N and one of {', '.join(SHAPE_METRICS)}")
    return queries, rows, dim, k, metric


def data(text: str) -> str:
    if text not in DISTRIBUTIONS and not (text.endswith(".npy") and Path(text).is_file()):
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(DISTRIBUTIONS)}, or a .npy file that exists")
    return text


def parse() -> tuple[argparse.Namespace, list[Workload]]:
    parser = argparse.ArgumentParser(
        prog="bench",
        description="Times simsheaf beside its peers. Fails if an answer is wrong, a call fails or nothing could run.",
        epilog="workloads:\n" + "\n".join(f"  {work.name}  {work.backend:<5}{work}" for work in WORKLOADS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a workload or a prefix, such as S or E1; default all")
    parser.add_argument("--no-peers", action="store_true", help="time only simsheaf; answers are still checked")
    parser.add_argument(
        "--data",
        type=data,
        default="gaussian",
        help=f"of rows, queries and states: {', '.join(DISTRIBUTIONS)}, or a .npy file of vectors",
    )
    parser.add_argument("--sweep", action="store_true", help="searches from the least shapes to the largest")
    parser.add_argument(
        "--shape", type=shape, action="append", default=[], metavar="NQ,N,DIM,K,METRIC", help="a search; repeatable"
    )
    parser.add_argument(
        "--backend",
        choices=("cpu", "cuda", "wgpu"),
        help="for --shape and --sweep (default cuda if present), or wgpu for S, H, R, E and G",
    )
    parser.add_argument("--profile", action="store_true", help="end with the kernels' times in each CUDA workload")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios of workloads that have targets")
    options = parser.parse_intermixed_args()
    if options.sweep or options.shape:
        options.backend = options.backend or ("cuda" if isinstance(open_device("cuda"), Device) else "cpu")
        options.shape += sweep(options.backend) if options.sweep else []
    if options.backend not in (None, "wgpu") and not options.shape:
        parser.error(f"--backend {options.backend} applies to --shape; a named workload has its own")
    prefixes = tuple(name.upper() for name in options.names) or (() if options.shape else ("",))
    for prefix in prefixes:
        if not any(work.name.startswith(prefix) for work in WORKLOADS):
            parser.error(f"no workload's name starts with {prefix}")
    workloads = [work for work in WORKLOADS if work.name.startswith(prefixes)]
    if options.backend == "wgpu":
        workloads = [on_wgpu(work) for work in workloads]
    workloads += [Search(f"X{number}", options.backend, *sizes) for number, sizes in enumerate(options.shape, 1)]
    return options, workloads


def on_wgpu(work: Workload) -> Workload:
    if isinstance(work, Search | HostPlaced | Range | Energy) and work.name[0] in "SHREG":
        return replace(work, backend="wgpu", target=None)
    return work


@cache
def open_device(backend: str) -> Device | Exception:
    try:
        beside_torch = backend == "cuda" or (backend == "wgpu" and isinstance(open_device("cuda"), Device))
        return Cuda(backend) if beside_torch else Host(backend)
    except (UnavailableError, CallError) as error:
        return error


def measure(work: Workload, device: Device, distribution: str, with_peers: bool) -> Result:
    match work:
        case Search():
            return search.run(work, device, distribution, with_peers)
        case HostPlaced():
            return search.host_placed(work, device, distribution, with_peers)
        case Range():
            return ranges.run(work, device, distribution, with_peers)
        case Filtered():
            return changes.filtered(work, device, distribution, with_peers)
        case Updated():
            return changes.updated(work, device, distribution, with_peers)
        case Threads():
            return changes.threads(work, device, distribution, with_peers)
        case Adds():
            return changes.adds(work, device, distribution, with_peers)
        case Pairs():
            return pairs.run(work, device, distribution, with_peers)
        case Energy():
            return energy.run(work, device, distribution, with_peers)
        case Growth():
            tenth = measure(work.tenth(), device, distribution, with_peers=False)
            tenth.call = lambda: None
            device.reset()
            return measure(work.whole, device, distribution, with_peers=False).grown_from(tenth, work)
        case Update():
            return energy.update(work, device, distribution)
        case Upload():
            return transfer.upload(work, device, with_peers)
        case Overlap():
            return transfer.overlap(work, device, distribution)


def report_failure(name: str, error: Exception) -> None:
    print(f"{name:<4}{'MISMATCH' if isinstance(error, MismatchError) else 'FAILED'}: {error}", flush=True)
    if not isinstance(error, MismatchError | CallError):
        traceback.print_exception(error, limit=-4)


def main() -> int:
    options, workloads = parse()
    print(f"simsheaf {simsheaf.__version__}, Python {platform.python_version()}, {options.data} data")
    for backend in dict.fromkeys(work.backend for work in workloads):
        if isinstance(device := open_device(backend), Device):
            print(device)
    print(f"{LEGEND}\n\n{HEADING}", flush=True)

    passed: list[str] = []
    failed: list[str] = []
    skipped: dict[str, list[str]] = {}
    drawn: list[Result] = []
    profiles: list[tuple[Workload, Cuda, Callable[[], None]]] = []

    def run(work: Workload) -> bool:
        device = open_device(work.backend)
        if isinstance(device, Exception):
            raise device
        if device.accelerator.info.features & _abi.FEATURE_SOFTWARE and not work.name.startswith("X"):
            raise UnavailableError("the wgpu adapter is software, which would take hours")
        gc.collect()
        device.reset()
        result = measure(work, device, options.data, not options.no_peers)
        print(result.row(with_target=options.data == "gaussian"), flush=True)
        # Without its call, which would keep the workload's data alive.
        drawn.append(replace(result, call=lambda: None))
        if options.profile and isinstance(device, Cuda) and work.backend == "cuda":
            profiles.append((work, device, result.call))
        return not result.failures

    for work in workloads:
        try:
            (passed if run(work) else failed).append(work.name)
        except UnavailableError as error:
            skipped.setdefault(str(error), []).append(work.name)
        except Exception as error:
            report_failure(work.name, error)
            failed.append(work.name)

    # These come last because every launch is slower once the profiler has attached.
    for work, cuda, call in profiles:
        try:
            print(f"\n{work.name}  {work}\n{cuda.profile(call)}", flush=True)
        except Exception as error:
            report_failure(work.name, error)
            failed.append(f"{work.name}'s profile")

    if options.chart:
        devices = (open_device(result.workload.backend) for result in drawn)
        makes = dict.fromkeys(device.accelerator.info.name.decode() for device in devices if isinstance(device, Device))
        chart.draw(drawn, f"How many times as fast as the peer, on {', '.join(makes)}", options.chart)

    print()
    for reason, names in skipped.items():
        print(f"Skipped {' '.join(names)}: {reason}")
    print(f"Answers checked against f64: {' '.join(passed) or 'none'}.")
    if failed:
        print(f"FAILED: {', '.join(failed)}")
    return 0 if passed and not failed else 1

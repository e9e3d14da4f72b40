"""Times a graph's per-edge energies and their total, and checks every edge against f64."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from .devices import Cuda, Device
from .library import Graph, Tensor, UnavailableError
from .timing import Peer, Result, median, once, require
from .workloads import Energy


@dataclass
class Problem:
    states: Tensor
    edges: Tensor
    weights: Tensor
    # Nothing for the identity. Otherwise every edge's source map, then every edge's target map.
    maps: list[Tensor]


def mapped(states: Tensor, maps: Tensor | None) -> Tensor:
    if maps is None:
        return states
    return maps * states if maps.ndim == 2 else (maps * states[:, None]).sum(2)


class Reference:
    def __init__(self, work: Energy, device: Device, problem: Problem) -> None:
        self.device = device
        self.energies, self.tolerances = (device.empty("float64", work.edges) for _ in range(2))
        # Bounds the relative error of an f32 sum of `dim` products, in any order, and of the steps around it.
        error = (work.dim + 3) * 2.0**-24
        step = 1 << (19 if isinstance(device, Cuda) else 12)
        for start in range(0, work.edges, step):
            block = slice(start, start + step)
            ends = [device.copy(problem.states[problem.edges[block, side]], "float64") for side in (0, 1)]
            maps = [device.copy(side[block], "float64") for side in problem.maps] or [None, None]
            residual = abs(mapped(ends[0], maps[0]) - mapped(ends[1], maps[1]))
            sizes = [mapped(abs(x), None if a is None else abs(a)) for x, a in zip(ends, maps, strict=True)]
            largest = residual + error * (sizes[0] + sizes[1])
            weights = device.copy(problem.weights[block], "float64")
            self.energies[block] = weights * (residual**2).sum(1)
            self.tolerances[block] = weights * (largest**2).sum(1) * (1 + error) - self.energies[block]

    def check(self, energies: Tensor, total: float, total_tolerance: float) -> None:
        right = self.device.to_host(abs(energies - self.energies) <= self.tolerances)
        edge = int(right.argmin())
        found, expected = float(energies[edge]), float(self.energies[edge])
        require(right.all(), f"edge {edge} has energy {found:.9g}, not {expected:.9g} ({(~right).sum()} such edges)")
        expected = float(self.energies.sum())
        require(abs(total - expected) <= total_tolerance * expected, f"the total is {total:.12g}, not {expected:.12g}")


def torch_energy(
    states: Tensor, sources: Tensor, targets: Tensor, weights: Tensor, a: Tensor = None, b: Tensor = None
) -> tuple[Tensor, Tensor]:
    energies = weights * (mapped(states[sources], a) - mapped(states[targets], b)).square().sum(1)
    return energies, energies.sum()


def torch_peer(device: Cuda, problem: Problem, reference: Reference) -> Peer:
    compiled = device.torch.compile(torch_energy, dynamic=False, fullgraph=True)
    arguments = (problem.states, *problem.edges.T.contiguous(), problem.weights, *problem.maps)
    seconds, (energies, total) = median(device, device.completed(lambda: compiled(*arguments)))
    reference.check(energies, float(total), 1e-3)
    return Peer("torch.compile", seconds)


def coboundary(work: Energy, problem: Problem) -> Callable[[], Tensor]:
    """Every edge's residual, as one product with a sparse matrix that is built beforehand."""
    from scipy import sparse

    pattern = (problem.edges.ravel(), np.arange(0, 2 * work.edges + 1, 2, dtype=np.int32))
    if work.maps == "identity":
        signs = np.tile(np.array([1, -1], dtype=np.float32), work.edges)
        matrix = sparse.csr_matrix((signs, *pattern), shape=(work.edges, work.nodes))
        return lambda: matrix @ problem.states
    blocks = np.stack([problem.maps[0], -problem.maps[1]], axis=1).reshape(-1, work.dim, work.dim)
    matrix = sparse.bsr_matrix((blocks, *pattern), shape=(work.edges * work.dim, work.nodes * work.dim))
    return lambda: (matrix @ problem.states.ravel()).reshape(work.edges, work.dim)


def scipy_peer(work: Energy, device: Device, problem: Problem, reference: Reference) -> Peer:
    residuals_of = coboundary(work, problem)

    def evaluate() -> tuple[Tensor, Tensor]:
        residuals = residuals_of()
        squares = np.einsum("ij,ij->i", residuals, residuals)
        return squares, problem.weights @ squares

    seconds, (squares, total) = median(device, evaluate)
    reference.check(problem.weights * squares, float(total), 1e-3)
    return Peer("SciPy", seconds)


def run(work: Energy, device: Device, distribution: str, with_peers: bool) -> Result:
    if with_peers and not isinstance(device, Cuda) and not find_spec("scipy"):
        raise UnavailableError("this Python has no SciPy, which is the peer")
    map_shape = {"identity": (), "diagonal": (work.dim,), "dense": (work.dim, work.dim)}[work.maps]
    problem = Problem(
        device.vectors(distribution, work.nodes, work.dim),
        device.integers(work.nodes, work.edges, 2),
        abs(device.normal(work.edges)),
        [device.normal(work.edges, *map_shape) for _ in range(2 if map_shape else 0)],
    )
    arrays = {"states": problem.states, "edges": problem.edges, "weights": problem.weights}
    given_bytes = sum(tensor.nbytes for tensor in (*arrays.values(), *problem.maps))
    if problem.maps:
        numbers = device.copy(np.arange(2 * work.edges, dtype=np.int32), "int32")
        arrays |= {"source_maps": numbers[: work.edges], "target_maps": numbers[work.edges :]}
    total, energies = device.empty("float64", 1), device.empty("float32", work.edges)

    def poison() -> None:
        total[:] = energies[:] = float("nan")
        device.settle()

    device.settle()
    build_seconds, graph = once(lambda: Graph(device.accelerator, work.maps, problem.maps, **arrays))
    evaluate = graph.bind_evaluate(total, energies)
    seconds = median(device, evaluate, poison)[0]
    result = Result(work, evaluate, seconds, build_seconds, graph.memory_bytes() / given_bytes)
    reference = Reference(work, device, problem)
    reference.check(energies, float(total[0]), 1e-6)
    if with_peers and isinstance(device, Cuda):
        result.add_peer("torch.compile", lambda: torch_peer(device, problem, reference))
    elif with_peers:
        result.add_peer("SciPy", lambda: scipy_peer(work, device, problem, reference))
    return result

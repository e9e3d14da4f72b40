"""Times all pairs, and checks every score against f64.

A peer starts from the same vectors as the library does, so its norms are timed too.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .devices import Cuda, Device
from .library import Tensor
from .search_peers import unit
from .timing import Peer, Result, median, require
from .workloads import Pairs

BLOCK_ROWS = 4096
# Of a cosine as it is, and of a distance as a share of it.
TOLERANCES = {"full": (1e-5, 1e-4), "half": (4e-3, 2e-2)}
# The reference expands the square of a difference, so its own error does not shrink with the score.
REFERENCE_ERROR = 1e-9
# A peer promises no tolerance. This only shows that it computed the same matrix.
PEER_ERROR = 1e-2


def right_scores(metric: str, precision: str, queries: Tensor, rows: Tensor, scores: Tensor) -> Tensor:
    """Whether each score is within its tolerance, which NaN is not. All three are f64."""
    absolute, relative = TOLERANCES[precision]
    if metric == "cosine":
        return (abs(scores - unit(queries) @ unit(rows).T) <= absolute) & (abs(scores) <= 1)
    if metric == "l2":
        squares = (queries * queries).sum(1)[:, None] - 2 * queries @ rows.T + (rows * rows).sum(1)
        least, most = (1 - relative) ** 2 * squares - REFERENCE_ERROR, (1 + relative) ** 2 * squares + REFERENCE_ERROR
        return (scores >= 0) & (scores * scores >= least) & (scores * scores <= most)
    exact = abs(queries[:, :1] - rows[:, 0])
    for column in range(1, rows.shape[1]):
        exact += abs(queries[:, column : column + 1] - rows[:, column])
    return abs(scores - exact) <= relative * exact


def check(work: Pairs, device: Device, precision: str, queries: Tensor, rows: Tensor, scores: Tensor) -> None:
    wide = device.copy(queries, "float64")
    for start in range(0, work.rows, BLOCK_ROWS):
        block = device.copy(rows[start : start + BLOCK_ROWS], "float64")
        got = device.copy(scores[:, start : start + BLOCK_ROWS], "float64")
        right = right_scores(work.metric, precision, wide, block, got)
        if not right.all():
            wrong = np.argwhere(~device.to_host(right))
            query, row = map(int, wrong[0])
            fault = f"query {query}, row {start + row}: {float(got[query, row]):.9g} is outside the tolerance"
            require(False, f"{fault} ({len(wrong)} such scores in its block)")


def numpy_pairs(metric: str, queries: Tensor, rows: Tensor, scores: Tensor) -> Tensor:
    query_squares, row_squares = (np.einsum("ij,ij->i", side, side) for side in (queries, rows))
    if metric == "cosine":
        np.matmul(queries / np.sqrt(query_squares)[:, None], rows.T, out=scores)
        return np.multiply(scores, 1 / np.sqrt(row_squares), out=scores)
    np.matmul(-2 * queries, rows.T, out=scores)
    scores += query_squares[:, None]
    scores += row_squares
    return np.sqrt(np.maximum(scores, 0, out=scores), out=scores)


def scipy_pairs(metric: str, queries: Tensor, rows: Tensor) -> Callable[[], Tensor]:
    """SciPy works in f64, and gets its vectors converted without being timed for that."""
    name = {"cosine": "cosine", "l2": "euclidean", "l1": "cityblock"}[metric]
    cdist, scores = import_module("scipy.spatial.distance").cdist, np.zeros((len(queries), len(rows)))
    distances = partial(cdist, queries.astype(np.float64), rows.astype(np.float64), name, out=scores)
    return (lambda: np.subtract(1, distances(), out=scores)) if metric == "cosine" else distances


def torch_pairs(metric: str, device: Cuda, queries: Tensor, rows: Tensor) -> Callable[[], Tensor]:
    if metric == "cosine":
        normalize = device.torch.nn.functional.normalize
        return device.completed(lambda: normalize(queries) @ normalize(rows).T)
    return device.completed(lambda: device.torch.cdist(queries, rows, p=1.0 if metric == "l1" else 2.0))


def peers(work: Pairs, device: Device, queries: Tensor, rows: Tensor) -> Iterator[tuple[str, Callable[[], Tensor]]]:
    if isinstance(device, Cuda):
        yield "PyTorch f32", torch_pairs(work.metric, device, queries, rows)
        return
    if work.metric != "l1":
        yield (
            "NumPy",
            partial(numpy_pairs, work.metric, queries, rows, device.empty("float32", work.queries, work.rows)),
        )
    if find_spec("scipy"):
        yield "SciPy", scipy_pairs(work.metric, queries, rows)


def run(work: Pairs, device: Device, distribution: str, with_peers: bool) -> Result:
    vectors = device.vectors(distribution, work.rows + work.queries, work.dim)
    rows, queries = vectors[: work.rows], device.copy(vectors[work.rows :], "float32")
    scores = device.empty("float32", work.queries, work.rows)

    def poison() -> None:
        scores[:] = float("nan")
        device.settle()

    def timed(precision: str) -> tuple[Callable[[], None], float]:
        call = device.accelerator.bind_similarity(queries, rows, work.metric, precision, scores)
        seconds = median(device, call, poison)[0]
        check(work, device, precision, queries, rows, scores)
        return call, seconds

    def measure(name: str, compute: Callable[[], Tensor]) -> Peer:
        seconds, theirs = median(device, compute)
        close = float(abs(theirs - scores).max()) <= PEER_ERROR * float(abs(scores).max())
        require(close, "its scores are not those that were checked")
        return Peer(name, seconds)

    result = Result(work, *timed("full"))
    for name, compute in peers(work, device, queries, rows) if with_peers else ():
        result.add_peer(name, partial(measure, name, compute))
    if isinstance(device, Cuda) and work.metric != "l1":
        result.add_peer("half", lambda: Peer("simsheaf in half precision", timed("half")[1], counts=False))
    return result

"""The peers' top-k searches, each as fast as its users would write it.

A peer gets unit vectors for cosine and the rows' norms for L2 without being timed for them, and returns only ids, in
one array for each batch of queries.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .devices import Cuda, Device
from .library import Tensor
from .workloads import Search

Searcher = Callable[[], list[Tensor]]


def is_distance(metric: str) -> bool:
    return metric in ("l2", "sql2")


def unit(vectors: Tensor) -> Tensor:
    return vectors / (vectors * vectors).sum(1)[:, None] ** 0.5


def peers(
    work: Search, device: Device, rows: Tensor, queries: Tensor
) -> Iterator[tuple[str, bool, Callable[[], Searcher]]]:
    """For each peer present: its name, whether the ratio may be taken against it, and what sets it up."""
    if work.metric == "cosine":
        rows, queries = unit(rows), unit(queries)
    faiss = find_spec("faiss") and import_module("faiss")
    if not isinstance(device, Cuda):
        if faiss:
            yield "FAISS", True, partial(faiss_on_host, work, rows, queries)
        yield "NumPy", True, partial(numpy_search, work, rows, queries)
        return
    if work.target_seconds:
        yield "PyTorch f32", True, partial(torch_host_to_host, work, device, rows, queries)
    else:
        yield "PyTorch f32", True, partial(torch_search, work, device, rows, queries, "float32")
        yield "PyTorch fp16", False, partial(torch_search, work, device, rows, queries, "float16")
    if faiss and hasattr(faiss, "StandardGpuResources"):
        yield "FAISS GPU", bool(work.target_seconds), partial(faiss_on_gpu, work, device, rows, queries)


def bias_of(work: Search, rows: Tensor) -> Tensor | None:
    """What to add to the products so that the nearest rows have the largest."""
    return (rows * rows).sum(1) / -2 if is_distance(work.metric) else None


def numpy_search(work: Search, rows: Tensor, queries: Tensor) -> Searcher:
    bias = bias_of(work, rows)

    def best(batch: Tensor) -> Tensor:
        scores = batch @ rows.T
        if bias is not None:
            scores += bias
        return np.argpartition(scores, -work.k, axis=1)[:, -work.k :].copy()

    return lambda: [best(queries[start : start + 250]) for start in range(0, work.queries, 250)]


def faiss_on_host(work: Search, rows: Tensor, queries: Tensor) -> Searcher:
    faiss = import_module("faiss")
    index = (faiss.IndexFlatL2 if is_distance(work.metric) else faiss.IndexFlatIP)(work.dim)
    index.add(rows)
    return lambda: [index.search(queries, work.k)[1]]


def torch_search(work: Search, device: Cuda, rows: Tensor, queries: Tensor, dtype: str) -> Searcher:
    columns, batches = device.copy(rows, dtype).T, device.copy(queries, dtype).split(1024)
    bias = bias_of(work, rows)
    product = device.torch.mm if bias is None else partial(device.torch.addmm, device.copy(bias, dtype))
    return device.completed(lambda: [product(batch, columns).topk(work.k).indices for batch in batches])


def torch_host_to_host(work: Search, device: Cuda, rows: Tensor, queries: Tensor) -> Searcher:
    columns, on_host, bias = rows.T, device.torch.from_numpy(queries), bias_of(work, rows)
    product = device.torch.mm if bias is None else partial(device.torch.addmm, bias)
    return lambda: [product(on_host.cuda(), columns).topk(work.k).indices.cpu()]


def faiss_on_gpu(work: Search, device: Cuda, rows: Tensor, queries: Tensor) -> Searcher:
    faiss = import_module("faiss")
    import_module("faiss.contrib.torch_utils")
    kind = faiss.GpuIndexFlatL2 if is_distance(work.metric) else faiss.GpuIndexFlatIP
    index = kind(faiss.StandardGpuResources(), work.dim)
    index.add(rows)

    def search() -> list[Tensor]:
        return [index.search(queries, work.k)[1]]

    return search if work.target_seconds else device.completed(search)

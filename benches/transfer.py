"""Times an upload, alone and beside a search on another stream, and checks what arrived."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .devices import SEED, Cuda, Device
from .library import Buffer, Index, Pinned, Stream, Tensor
from .search import Reference
from .timing import Peer, Result, median, once, require
from .workloads import Overlap, Upload


class Payload:
    """The same random bytes in pageable and in pinned memory, and the buffer that they go to."""

    def __init__(self, device: Device, size: int) -> None:
        self.device = device
        self.pageable = np.random.default_rng(SEED).integers(1, 1 << 63, size // 8, dtype=np.int64)
        self.pinned = Pinned(device.accelerator, size).view()
        self.pinned[:] = self.pageable
        self.buffer, self.zeros = Buffer(device.accelerator, size), Buffer(device.accelerator, size)

    def poison(self) -> None:
        self.zeros.copy_to(self.buffer)

    def check(self) -> None:
        require(np.array_equal(self.buffer.download(), self.pageable), "the buffer differs from what was uploaded")

    def time(self, upload: Callable[[], None]) -> float:
        seconds = median(self.device, upload, self.poison)[0]
        self.check()
        return seconds


def in_turn(*calls: Callable[[], None]) -> Callable[[], None]:
    def run() -> None:
        for call in calls:
            call()

    return run


def upload(work: Upload, device: Device, with_peers: bool) -> Result:
    payload, stream = Payload(device, work.size), Stream(device.accelerator)

    def peer(name: str, seconds: float, counts: bool = False) -> Peer:
        return Peer(name, seconds, counts, size=work.size)

    def torch(name: str, cuda: Cuda, pinned: bool) -> Peer:
        source = cuda.torch.from_numpy(payload.pageable)
        source, target = source.pin_memory() if pinned else source, cuda.empty("int64", len(source))
        return peer(name, median(cuda, cuda.completed(partial(target.copy_, source)))[0], counts=not pinned)

    blocking = payload.buffer.bind_upload(payload.pageable)
    result = Result(work, blocking, payload.time(blocking))
    result.peers += [
        peer("ours", result.seconds),
        peer("queued", payload.time(in_turn(payload.buffer.bind_upload(payload.pageable, stream), stream.finish))),
        peer("from pinned", payload.time(payload.buffer.bind_upload(payload.pinned))),
    ]
    if with_peers and isinstance(device, Cuda):
        for name, pinned in (("PyTorch", False), ("PyTorch from pinned", True)):
            result.add_peer(name, partial(torch, name, device, pinned))
    return result


def overlap(work: Overlap, device: Device, distribution: str) -> Result:
    """The ratio is against the same two calls on one stream."""
    shape, payload = work.search, Payload(device, work.size)
    vectors = device.vectors(distribution, shape.rows + shape.queries, shape.dim)
    rows, queries = vectors[: shape.rows], device.copy(vectors[shape.rows :], "float32")
    outputs: list[Tensor] = [device.empty(dtype, shape.queries, shape.k) for dtype in ("float32", "int64")]
    reference = Reference(shape, device, rows, queries)
    device.settle()
    build_seconds, index = once(lambda: Index(device.accelerator, rows, shape.metric))
    first, second = Stream(device.accelerator), Stream(device.accelerator)
    search = index.bind_search(queries, outputs[0], outputs[1], first)
    upload_after, upload_beside = (payload.buffer.bind_upload(payload.pinned, stream) for stream in (first, second))

    def poison() -> None:
        outputs[0][:], outputs[1][:] = float("nan"), -2
        payload.poison()
        device.settle()

    def time(call: Callable[[], None], uploads: bool = True) -> float:
        seconds = median(device, call, poison)[0]
        reference.check(*map(device.to_host, outputs))
        if uploads:
            payload.check()
        return seconds

    both = in_turn(upload_beside, search, first.finish, second.finish)
    result = Result(work, both, time(both), build_seconds, index.memory_bytes() / rows.nbytes)
    result.peers += [
        Peer("upload alone", payload.time(in_turn(upload_beside, second.finish)), counts=False, size=work.size),
        Peer("search alone", time(in_turn(search, first.finish), uploads=False), counts=False),
        Peer("one stream", time(in_turn(search, upload_after, first.finish))),
    ]
    return result

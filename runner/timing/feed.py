"""A case's inputs as bytes for the workers, made once and kept while there is room."""

from dataclasses import dataclass
from typing import Any

from analysis.cases import ITEMSIZE, Case, Input
from runner.inputs import make_values, packing


@dataclass(frozen=True)
class Feed:
    specs: list[dict[str, Any]]
    buffers: list[Any]

    @property
    def size(self) -> int:
        return sum(each.nbytes for each in self.buffers)


def feed_for(case: Case) -> Feed:
    buffers = [
        make_values(i.shape, i.strides, i.dtype, i.values, i.axis, i.bounds, (case.seed, number))
        .reshape(-1)
        .view("uint8")
        for number, i in enumerate(case.inputs)
    ]
    return Feed([_spec(*each) for each in zip(case.inputs, buffers, strict=True)], buffers)


def _spec(tensor: Input, buffer: Any) -> dict[str, Any]:
    itemsize = ITEMSIZE[tensor.dtype]
    return {
        "name": tensor.name,
        "dtype": tensor.dtype,
        "shape": tensor.shape,
        "strides": tensor.strides,
        "grad": tensor.grad,
        "packing": packing(tensor.shape, tensor.strides)[1:],
        "count": buffer.nbytes // itemsize,
        "extent": tensor.allocated // itemsize,
    }


class FeedCache:
    """Every pair scans the open cases, which defeats least-recently-used eviction. So a feed
    stays until a whole pass has not asked for it, and what does not fit is made again."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._feeds: dict[str, Feed] = {}
        self._used: set[str] = set()

    def get(self, case: Case) -> Feed:
        self._used.add(case.id)
        if case.id in self._feeds:
            return self._feeds[case.id]
        feed = feed_for(case)
        if feed.size <= self._room:
            self._feeds[case.id] = feed
            self._room -= feed.size
        return feed

    def next_pass(self) -> None:
        for stale in self._feeds.keys() - self._used:
            self._room += self._feeds.pop(stale).size
        self._used.clear()

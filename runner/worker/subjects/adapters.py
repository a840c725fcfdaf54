"""Which adapter serves which library."""

from __future__ import annotations

from .library import Library


def load(name: str, threads: int) -> Library:
    if name == "torch":
        from .torch_adapter import TorchAdapter

        return TorchAdapter(threads)
    if name == "numpy":
        from .numpy_adapter import NumpyAdapter

        return NumpyAdapter(threads)
    from .plain_adapter import PlainAdapter

    return PlainAdapter(threads)

"""PyTorch's modules and optimisers."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any, Iterable

import torch

from .kind import Form, Guard, Part, ValueKind, rewinding

# Where a module keeps what looks like its attributes.
_REGISTERS = ("_parameters", "_buffers", "_modules")


class Network(ValueKind):
    is_self_contained, is_data = True, False

    def parts(self, value: Any) -> Iterable[Part]:
        registered = [part for name in _REGISTERS for part in getattr(value, name).items()]
        own = [part for part in vars(value).items() if not part[0].startswith("_")]
        # Compiling wraps a module, and should not rename its weights.
        return [
            ("" if name == "_orig_mod" else f".{name}", part) for name, part in registered + own
        ]

    def guards(self, value: Any) -> list[Guard]:
        return [rewinding(partial(setattr, value, "training", value.training))]

    def form(self, value: Any) -> Form:
        weights = [(f".{name}", weight) for name, weight in value.state_dict().items()]
        return Form("module", attributes=weights)

    def converted(self, value: Any, precision: str) -> Any:
        return copy.deepcopy(value).to(getattr(torch, precision))


class Optimizer(ValueKind):
    """Its state goes on from call to call, or every timed step would be the one that makes it."""

    is_self_contained, is_data = True, False

    def parts(self, value: Any) -> Iterable[Part]:
        weights = [weight for group in value.param_groups for weight in group["params"]]
        return [(f".params[{at}]", weight) for at, weight in enumerate(weights)]

    def guards(self, value: Any) -> list[Guard]:
        state = copy.deepcopy(value.state_dict())
        return [rewinding(lambda: value.load_state_dict(copy.deepcopy(state)))]

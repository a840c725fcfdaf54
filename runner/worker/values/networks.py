"""PyTorch's modules and optimisers."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any, Iterable

import torch

from .generators import Rewind
from .kind import Form, Guard, Part, ValueKind

# Where a module keeps what looks like its attributes.
_REGISTERS = ("_parameters", "_buffers", "_modules")


class Network(ValueKind):
    is_self_contained, is_data = True, False

    def parts(self, value: Any) -> Iterable[Part]:
        registered = [part for name in _REGISTERS for part in getattr(value, name).items()]
        own = [part for part in vars(value).items() if not part[0].startswith("_")]
        # Compiling wraps a module, and should not rename its weights.
        return [("" if n == "_orig_mod" else f".{n}", part) for n, part in (*registered, *own)]

    def guards(self, value: Any) -> list[Guard]:
        return [Rewind(partial(setattr, value, "training", value.training))]

    def form(self, value: Any) -> Form:
        return Form("module", attributes=[(f".{n}", v) for n, v in value.state_dict().items()])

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
        return [Rewind(lambda: value.load_state_dict(copy.deepcopy(state)))]

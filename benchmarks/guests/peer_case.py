"""Gives the peers the very inputs that runner times. Needs `input_data.py` beside it."""

from __future__ import annotations

import importlib
import json
from pathlib import Path
from typing import Any

import torch

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def names_for(case: dict[str, Any]) -> dict[str, Any]:
    inputs = importlib.import_module(f"{__package__}.input_data" if __package__ else "input_data")
    torch.set_num_threads(1)
    names = {"torch": torch, "F": torch.nn.functional, **case["args"]}
    for number, each in enumerate(case["inputs"]):
        shape, strides, dtype = each["shape"], each["strides"], getattr(torch, each["dtype"])
        recipe = (each[key] for key in ("dtype", "values", "axis", "bounds"))
        values = inputs.make_values(shape, strides, *recipe, (case["seed"], number))
        tensor = torch.empty_strided(shape, strides, dtype=dtype, device=case["device"])
        _, sizes, steps = inputs.packing(shape, strides)
        source = torch.from_numpy(values)
        source = source.view(dtype) if each["dtype"] == "bfloat16" else source
        tensor.as_strided(sizes, steps).copy_(source)
        names[each["name"]] = tensor.requires_grad_(each["grad"])
    return names

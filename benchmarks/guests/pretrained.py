"""One forward pass of DistilBERT, with its published weights, as a model's file."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

NAME = "distilbert/distilbert-base-uncased"
TEXT = "Someone upgrades a library, training slows down, and finding the cause takes weeks. "


def build(device: str) -> Callable[[], Any]:
    net = AutoModel.from_pretrained(NAME).to(device).eval()
    batch = AutoTokenizer.from_pretrained(NAME)(TEXT * 3, return_tensors="pt").to(device)

    def step() -> Any:
        with torch.no_grad():
            return net(**batch).last_hidden_state

    return step

"""One training step of a sinh-arcsinh normalising flow, as a model's file."""

from collections.abc import Callable

import torch


def build(device: str) -> Callable[[], None]:
    layers = torch.nn.ModuleList(torch.nn.Linear(128, 256) for _ in range(6)).to(device)
    optimizer = torch.optim.Adam(layers.parameters(), lr=1e-4)
    data = torch.randn(1024, 128, device=device)

    def step() -> None:
        x, log_determinant = data, 0
        for layer in layers:
            skew, tail = layer(x).tanh().mul(0.1).chunk(2, -1)
            inner = (x.asinh() + skew) * tail.exp()
            x, log_determinant = inner.sinh(), log_determinant + inner.cosh().log() + tail
        optimizer.zero_grad()
        (x.square() / 2 - log_determinant).mean().backward()
        optimizer.step()

    return step

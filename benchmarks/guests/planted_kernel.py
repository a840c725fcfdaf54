"""Loaded at start-up in a planted environment. Makes one ATen operator slower inside its kernel.

planted_kernel.json has the operator, such as "gelu.default", and the seconds that each call waits.
The reference side waits for none, and so has the wrapper's own cost too.
"""

import json
import time
from pathlib import Path
from typing import Any


def _plant(operator: str, seconds: float) -> Any:
    import torch

    name, _, overload = operator.partition(".")
    target = getattr(getattr(torch.ops.aten, name), overload)
    kernel = torch.library.get_kernel(target, "CPU")

    def slowed(keys: Any, *args: Any, **kwargs: Any) -> Any:
        result = kernel.call_boxed(keys, *args, **kwargs)
        end = time.thread_time() + seconds  # As much work, however the core is shared.
        while time.thread_time() < end:
            pass
        return result

    library = torch.library.Library("aten", "IMPL")
    library.impl(target, slowed, "CPU", with_keyset=True)
    return library


_KEPT = _plant(*json.loads(Path(__file__).with_suffix(".json").read_text()))

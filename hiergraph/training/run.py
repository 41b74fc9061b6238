"""The circumstances of one training: its device, its seed and what it shows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from hiergraph.errors import InputError

Item = TypeVar("Item")


@dataclass
class Run:
    device: torch.device
    seed: int
    verbose: bool = False

    @contextmanager
    def seeded(self, *stage: int) -> Iterator[np.random.Generator]:
        """Chance that depends on the seed and the stage alone, and leaves the caller's generators as they were."""
        generator = np.random.default_rng([self.seed, *stage])
        on_gpu = self.device.type == "cuda"
        with torch.random.fork_rng([self.device] if on_gpu else []):
            seed = int(generator.integers(2**62))
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                with torch.cuda.device(self.device):
                    torch.cuda.manual_seed(seed)
            yield generator

    def autocast(self) -> torch.autocast:
        """bfloat16 on a card that has it. It needs no loss scaling, which sparse gradients could not take."""
        native = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda" if native else "cpu", torch.bfloat16, enabled=native)

    def say(self, message: str) -> None:
        if self.verbose:
            Console(stderr=True).print(message, markup=False, highlight=False, soft_wrap=True)

    def track(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        console = Console(stderr=True)
        yield from (
            track(items, description, console=console, transient=True)
            if self.verbose and console.is_terminal
            else items
        )


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(f"the GPU ran out of memory; {advice}") from None


def choose_device(name: str | torch.device) -> torch.device:
    """`auto` is CUDA when present, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name.lower() if isinstance(name, str) else name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"unknown device {name!r}; use auto, cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"the device {name!r} is not available: torch sees {torch.cuda.device_count()} GPUs")
    # With its index it equals its tensors' device.
    return torch.device("cuda", torch.cuda.current_device()) if device == torch.device("cuda") else device

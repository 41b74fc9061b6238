"""The device, the seed and the progress messages of a training."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from hiergraph.devices import own_random_state

Item = TypeVar("Item")


@dataclass
class Run:
    """One training run's device and seed, and whether it shows its progress."""

    device: torch.device
    seed: int
    verbose: bool = False

    def generator(self, *stage: int) -> np.random.Generator:
        """A generator that depends only on the seed and on the numbers of a stage of the training."""
        return np.random.default_rng([self.seed, *stage])

    def seeded(self, *stage: int) -> AbstractContextManager[None]:
        """Seed torch in the same way for a block, and leave the caller's generators as they were."""
        return own_random_state(int(self.generator(*stage).integers(2**62)), self.device)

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

"""The optimizers and their schedule."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from hiergraph.models.settings import Config
from hiergraph.nn import processes

# The share of a cycle in which the learning rate rises to its peak.
_WARM_UP = 0.15


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one accumulator a row, for tables with sparse gradients. A step costs what its batch touched."""

    def __init__(self, tables: Iterable[Tensor], lr: float) -> None:
        super().__init__(tables, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for table in self.param_groups[0]["params"]:
            if table.grad is None:
                continue
            # Rows that a step looked up twice simply move twice, which saves sorting them.
            rows = table.grad._indices()[0]
            gradient = table.grad._values()
            if not self.state[table]:
                self.state[table]["squares"] = table.new_zeros(len(table))
            squares = self.state[table]["squares"]
            squares.index_add_(0, rows, torch.linalg.vector_norm(gradient, dim=1).square_() / table.size(1))
            rates = (squares[rows, None] + 1e-12).rsqrt_().mul_(-self.param_groups[0]["lr"])
            table.index_add_(0, rows, gradient.mul_(rates))


class Optimizers:
    """AdamW for the dense weights and `RowAdagrad` for the sparse tables, on one schedule."""

    def __init__(self, module: nn.Module, config: Config) -> None:
        self.cycle = config.schedule == "cycle"
        tables = {each.weight: None for each in module.modules() if isinstance(each, nn.Embedding) and each.sparse}
        groups: dict[tuple[float, float], list[Tensor]] = {}  # the dense weights, by learning rate and weight decay
        for weight in module.parameters():
            if weight.requires_grad and weight not in tables:
                decay = config.weight_decay if weight.dim() > 1 else 0.0
                rate = getattr(weight, "own_rate", config.learning_rate)  # a fine-tuned encoder has its own
                groups.setdefault((rate, decay), []).append(weight)
        dense = [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
        adam = torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam
        self.all: list[torch.optim.Optimizer] = [adam(dense, fused=True)]
        if tables and config.embedding_rate:
            self.all.append(RowAdagrad(list(tables), config.embedding_rate))
        self._peaks = [[group["lr"] for group in optimizer.param_groups] for optimizer in self.all]
        self._dense = [weight for weights in groups.values() for weight in weights]
        self._tables = list(tables)

    def step(self, progress: float) -> None:
        """Apply and clear the gradients. `progress` runs from 0 to 1 over the whole training."""
        factor = _cycle(progress) if self.cycle else 1.0
        for optimizer, peaks in zip(self.all, self._peaks, strict=True):
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * factor
        processes.sum_gradients(self._dense, self._tables)
        for optimizer in self.all:
            optimizer.step()
            optimizer.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """The optimizers' tensors, each named by its optimizer's number, its weight's number and its own name."""
        return {
            f"{number}.{weight}.{name}": tensor
            for number, optimizer in enumerate(self.all)
            for weight, named in optimizer.state_dict()["state"].items()
            for name, tensor in named.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        """Load what `state` gave."""
        states: list[dict[int, dict[str, Tensor]]] = [{} for _ in self.all]
        for key, tensor in state.items():
            number, weight, name = key.split(".")
            states[int(number)].setdefault(int(weight), {})[name] = tensor
        for optimizer, own in zip(self.all, states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": own})


def _cycle(progress: float) -> float:
    """The learning rate as a share of its peak: a straight rise, then half a cosine down to 0."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2

"""A torch module's weights as the arrays of a stored model."""

import torch
from torch import nn

from hiergraph.arrays import ArrayDict, CheckedArrays


def weight_arrays(module: nn.Module) -> ArrayDict:
    """A module's `state_dict` on the host."""
    return {name: weight.cpu().numpy() for name, weight in module.state_dict().items()}


def load_weights(module: nn.Module, arrays: CheckedArrays) -> None:
    """Fill a module's weights from arrays, each of which must have its type and shape."""
    stored = {name: arrays.take(name, own.dtype, *own.shape) for name, own in weight_arrays(module).items()}
    module.load_state_dict({name: torch.from_numpy(array) for name, array in stored.items()})

"""Half precision is too coarse for losses and long sums."""

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """A tensor in at least single precision."""
    return x.to(torch.promote_types(x.dtype, torch.float))

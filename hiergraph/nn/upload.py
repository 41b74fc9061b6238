"""Sending a training batch to the device."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hiergraph.layers.sparse import SparseRows

Batch = TypeVar("Batch")
# Every tensor starts at a multiple of this many bytes, so that any type can view it.
_ALIGNMENT = 16


def upload(batch: Batch, device: torch.device) -> Batch:
    """Move all tensors in some nested tuples and lists, with one copy from pinned memory.

    The host does not wait for that copy. So it builds the next batch while the device still works on the last one.
    """
    if device.type == "cpu":
        return batch
    tensors: list[Tensor] = []
    _mapped(tensors.append, batch)
    starts = np.cumsum([0, *(-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in tensors)]).tolist()

    def views(buffer: Tensor) -> list[Tensor]:
        pairs = zip(tensors, starts, strict=False)
        return [buffer[start : start + each.nbytes].view(each.dtype).view(each.shape) for each, start in pairs]

    packed = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    for view, tensor in zip(views(packed), tensors, strict=True):
        view.copy_(tensor)
    moved = iter(views(packed.to(device, non_blocking=True)))
    return _mapped(lambda _: next(moved), batch)


def _mapped(function: Callable[[Tensor], Any], item: Any) -> Any:
    if isinstance(item, Tensor):
        return function(item)
    if isinstance(item, SparseRows):
        return SparseRows(function(item.offsets), function(item.columns), function(item.weights), item.width)
    if isinstance(item, list | tuple):
        parts = [_mapped(function, each) for each in item]
        return type(item)(*parts) if hasattr(item, "_fields") else type(item)(parts)
    return item

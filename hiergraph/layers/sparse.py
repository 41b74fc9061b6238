"""The product of a constant sparse matrix and a dense one, with a fast forward and backward pass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass
class SparseRows:
    """A sparse matrix in CSR form that multiplies dense tensors with `@`. Its weights get no gradient.

    Products run on `embedding_bag`, which fuses gather and sum on every device and outruns torch's
    CSR kernel on a CPU. The backward pass is the same product with the transpose, which is built once.
    """

    offsets: Tensor
    columns: Tensor
    weights: Tensor
    width: int

    @classmethod
    def from_entries(cls, rows: Tensor, columns: Tensor, weights: Tensor, shape: tuple[int, int]) -> SparseRows:
        rows, order = rows.int().sort(stable=True)
        bounds = torch.arange(shape[0] + 1, dtype=torch.int, device=rows.device)
        return cls(torch.searchsorted(rows, bounds), columns.long()[order], weights[order], shape[1])

    @classmethod
    def from_scipy(cls, matrix: Any, device: torch.device | str = "cpu") -> SparseRows:
        offsets, columns = (torch.as_tensor(part).to(device, torch.long) for part in (matrix.indptr, matrix.indices))
        return cls(offsets, columns, torch.as_tensor(matrix.data).to(device, torch.float), matrix.shape[1])

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))

    @cached_property
    def transposed(self) -> SparseRows:
        return SparseRows.from_entries(self.columns, self.rows, self.weights, (self.width, len(self.offsets) - 1))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self, dense)


class _Product(torch.autograd.Function):
    """The autograd function of `SparseRows @ dense`."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseRows, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        if not len(matrix.columns):
            return dense.new_zeros(len(matrix.offsets) - 1, dense.size(1))
        # Half precision is too coarse for a long sum, and CUDA has no bfloat16 kernel in every release.
        wide = dense.detach().to(torch.promote_types(dense.dtype, torch.float)).contiguous()
        weights = matrix.weights.to(wide.dtype)
        return functional.embedding_bag(
            matrix.columns, wide, matrix.offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        ).to(dense.dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.transposed @ gradients[0]

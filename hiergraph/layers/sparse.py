"""The product of a sparse matrix and a dense one, with a fast forward and backward pass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.layers.precision import widened


@dataclass
class SparseRows:
    """A sparse matrix in CSR form that multiplies dense tensors with `@`.

    Products run on `embedding_bag`, which fuses gather and sum on every device and outruns torch's
    CSR kernel on a CPU. The backward pass is the same product with the transpose, which is built once.
    Weights that need a gradient, and traced code, take a plain gather and sum.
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
        if runs_eagerly() and not self.weights.requires_grad:
            return _Product.apply(self, dense)
        rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))
        terms = self.weights.to(dense.dtype).unsqueeze(1) * dense[self.columns]
        return dense.new_zeros(len(self.offsets) - 1, dense.size(1)).index_add(0, rows, terms)


def runs_eagerly() -> bool:
    """Whether neither `torch.compile` nor a transform of `torch.func` is following the code."""
    return not torch.compiler.is_compiling() and not torch._C._are_functorch_transforms_active()


class _Product(torch.autograd.Function):
    """The autograd function of `SparseRows @ dense`."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseRows, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        if not len(matrix.columns):
            return dense.new_zeros(len(matrix.offsets) - 1, dense.size(1))
        # Half precision is too coarse for a long sum, and CUDA has no bfloat16 kernel in every release.
        wide = widened(dense.detach()).contiguous()
        weights = matrix.weights.to(wide.dtype)
        return functional.embedding_bag(
            matrix.columns, wide, matrix.offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        ).to(dense.dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.transposed @ gradients[0]

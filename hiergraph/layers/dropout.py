"""Dropout that is faster on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Apply `nn.Dropout` with a mask from uniform noise, which a CPU draws three times as fast as Bernoulli noise."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not 0 < self.p < 1 or input.is_cuda:
            return nn.functional.dropout(input, self.p, self.training)
        return input * torch.rand_like(input).ge_(self.p).div_(1 - self.p)

"""Mish for training on a CPU, where torch's own takes longer than all of the convolutions."""

from typing import Any

import torch
from torch import Tensor, nn


class _Mish(torch.autograd.Function):  # type: ignore[misc]  # torch is not installed where mypy runs
    """With p = sigmoid(x) and n = p(2 - p), tanh(softplus(x)) is n / (2 - n): one exponential does for both passes."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        p = x.sigmoid()
        n = (2 - p).mul_(p)
        gate = n.div_(2 - n)
        context.save_for_backward(x, p, gate)
        return x * gate

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        x, p, gate = context.saved_tensors
        return (1 - gate * gate).mul_(p).mul_(x).add_(gate).mul_(gradient)


class Mish(nn.Module):  # type: ignore[misc]  # torch is not installed where mypy runs
    def forward(self, x: Tensor) -> Tensor:
        return _Mish.apply(x)

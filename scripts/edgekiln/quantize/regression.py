"""Fits one convolution: least squares from the inputs that it will really get."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky

from edgekiln.model.nodes import Conv
from edgekiln.quantize.rounding import LayerFit
from edgekiln.quantize.statistics import Affine, OutputSample
from edgekiln.quantize.workers import in_order
from edgekiln.runtime.arrays import Array
from edgekiln.tasks.objective import Objective

_CHUNK = 3000  # cells in one matrix product
_RIDGE = 1e-4  # as a share of the inputs' variance
_RIDGE_FEW = 0.1  # more of it, times weights over cells: a fit on few cells must not overfit
_RIDGE_TRIES = 10  # by then it outweighs any finite matrix of moments
_WIDE = 600  # inputs from which the ridge is strong enough for float32


class Observation(NamedTuple):
    """A convolution's input for one picture, and what it should give."""

    source: Array  # the whole input, in steps
    sample: OutputSample


def fit(conv: Conv, pictures: Sequence[Observation], step: float, target: Affine, threads: int) -> LayerFit:
    """Ridge regression toward the weights that `conv` has. Its input is `step` times each picture's source."""
    gram, cross = _moments(conv, pictures, target, threads)
    count = gram.shape[1]
    units = np.append(np.full(count - 1, step), 1).astype(gram.dtype)
    gram *= units[:, None]
    gram *= units
    cross *= units[:, None]

    diagonal = np.einsum("gii->gi", gram)
    variance = np.maximum(diagonal[:, :-1] - gram[:, -1, :-1] ** 2, 0)
    weights = np.concatenate([observed.sample.weights for observed in pictures]).astype(np.float64)
    strength = _RIDGE + _RIDGE_FEW * count * np.square(weights).sum() / weights.sum() ** 2
    ridge = np.full_like(diagonal, 1e-4)
    ridge[:, :-1] = strength * (variance + variance.mean(axis=1, keepdims=True)) / 2 + 1e-4 * diagonal[:, :-1]
    ridge[:, :-1] += 1e-6 * diagonal[:, :-1].mean() + 1e-20

    prior = as_matrix(conv).transpose(0, 2, 1)
    order = np.argsort(np.where(np.arange(count) == count - 1, np.inf, diagonal + ridge), axis=1, kind="stable")
    for group, places in enumerate(order):
        factor, used = _factorise(gram[group], ridge[group], places)
        pulled = cross[group] + used[:, None] * prior[group]
        cross[group] = cho_solve((factor, False), pulled[places], check_finite=False)
        gram[group] = factor.T
    return LayerFit(conv, cross, gram, order, np.arange(len(conv.bias)))


def fit_head(
    conv: Conv, objective: Objective, pictures: Sequence[Observation], step: float, target: Affine, threads: int
) -> LayerFit:
    """Fit each group of an output's channels on the cells in which the decoder reads it."""
    outputs = conv.activation(target(np.hstack([observed.sample.values for observed in pictures])))
    groups, emphasis = objective.channel_groups(conv.name, outputs)
    ends = np.cumsum([len(observed.sample.cells) for observed in pictures])
    fits = []
    for factors in emphasis:
        weighted = [
            Observation(source, sample._replace(weights=sample.weights * more))
            for (source, sample), more in zip(pictures, np.split(factors, ends[:-1]), strict=True)
        ]
        fits.append(fit(conv, weighted, step, target, threads))
    solution, factor, order = map(
        np.concatenate, zip(*((one.solution, one.factor, one.order) for one in fits), strict=True)
    )
    return LayerFit(conv, solution, factor, order, groups * len(groups) + np.arange(len(groups)))


def as_matrix(conv: Conv) -> Array:
    """Groups x outputs x inputs, with the bias as the last input's weight."""
    rows = np.column_stack([conv.weight.reshape(len(conv.bias), -1), conv.bias])
    return rows.reshape(conv.groups, -1, rows.shape[1])


def patches(conv: Conv, pictures: Sequence[Observation]) -> Array:
    """Groups x inputs x cells: what the kernel sees at the sampled cells, and then a 1."""
    cells = np.concatenate([_windows(conv, *observed) for observed in pictures])
    result = np.ones((conv.groups, conv.weight[0].size + 1, len(cells)), np.float32)
    result[:, :-1] = cells.transpose(2, 1, 0).reshape(conv.groups, -1, len(cells))
    return result


def _windows(conv: Conv, source: Array, sample: OutputSample) -> Array:
    """Cells x taps x channels."""
    (channels, height, width), (top, left, _, right) = source.shape, conv.pads
    row, column = np.divmod(sample.cells, (left + width + right - conv.span[1]) // conv.stride[1] + 1)
    down, across = (np.arange(0, span, conv.dilation) for span in conv.span)
    rows, columns = (
        (row * conv.stride[0] - top)[:, None, None] + down[:, None],
        (column * conv.stride[1] - left)[:, None, None] + across,
    )
    taken: Array = source.transpose(1, 2, 0)[rows.clip(0, height - 1), columns.clip(0, width - 1)]
    taken[(rows < 0) | (rows >= height) | (columns < 0) | (columns >= width)] = 0
    return taken.reshape(len(row), -1, channels)


def _moments(conv: Conv, pictures: Sequence[Observation], target: Affine, threads: int) -> tuple[Array, Array]:
    """The weighted means of input times input, and of input times wanted output."""
    total = sum(float(observed.sample.weights.sum()) for observed in pictures)

    def multiply(chunk: Sequence[Observation]) -> tuple[Array, Array]:
        roots = np.sqrt(np.concatenate([observed.sample.weights for observed in chunk]) / total)
        inputs = patches(conv, chunk)
        inputs *= roots
        wanted = target(np.hstack([observed.sample.values for observed in chunk])) * roots
        wanted = wanted.reshape(conv.groups, -1, len(roots))
        return inputs @ inputs.transpose(0, 2, 1), inputs @ wanted.transpose(0, 2, 1)

    count = conv.weight[0].size + 1
    size = max(1, _CHUNK * len(pictures) // sum(len(observed.sample.cells) for observed in pictures))
    chunks = [pictures[start : start + size] for start in range(0, len(pictures), size)]
    kind = np.float32 if count > _WIDE else np.float64
    gram: Array = np.zeros((conv.groups, count, count), kind)
    cross: Array = np.zeros((conv.groups, count, len(conv.bias) // conv.groups), kind)
    for more_gram, more_cross in in_order(multiply, chunks, threads, 4 * conv.groups * count * (2 * count + _CHUNK)):
        gram += more_gram
        cross += more_cross
    return gram, cross


def _factorise(gram: Array, ridge: Array, places: Array) -> tuple[Array, Array]:
    """The upper Cholesky factor of the reordered matrix with its ridge, and the ridge that this took.

    Where many inputs are nearly constant, the rounding errors of their sums can outweigh the ridge.
    """
    for _ in range(_RIDGE_TRIES):
        matrix = gram.take(places, 0).take(places, 1)
        matrix[np.diag_indices(len(places))] += ridge[places]
        with suppress(np.linalg.LinAlgError):
            return cholesky(matrix.T, overwrite_a=True, check_finite=False), ridge
        ridge = 10 * ridge
    raise ArithmeticError("The moments of a layer's inputs are not finite.")

"""The functions that no stock Keras layer has, as sums that are about as exact as float32.

Powers and the logarithm are integrals over exp(-s x), summed at evenly spaced log s. Unlike an iteration, that needs
few layers in a row, which matters because Keras walks a model by recursion.
"""

from collections.abc import Callable, Sequence
from math import gamma, pi, prod

import numpy as np

from edgekiln.formats.graphdef.carried.algebra import Algebra, Tensor
from edgekiln.runtime.arrays import Array

_STEP = 0.5
_RATES = np.exp(np.arange(-40, 35, _STEP))  # they serve an x from 1e-14 to 1e14
# erf(x) = tanh(x P(x²)) within 1e-6. From 4 on, erf is 1 in float32.
_ERF = (1.12837622, 0.102796531, -0.000252442483, -0.000569788862, 6.99120402e-05, -2.97372658e-06)
_ERF_LIMIT = 4
_SINE = (1, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880, -1 / 39916800)  # Taylor's, within 6e-8 up to pi / 2
_FOLDS = 9  # they serve an angle up to 512 pi


def _decays(algebra: Algebra, source: Tensor, rates: Array, weights: Array) -> Tensor:
    """Return the weighted sum of exp(-rate x)."""
    terms = algebra.apply("Exp", algebra.mix(source.view(prod(source.shape), 1), -rates[None], 1))
    return algebra.mix(terms, weights[:, None], 1).view(*source.shape)


def _negative_power(algebra: Algebra, source: Tensor, power: float) -> Tensor:
    """x ** -p is the integral of s ** p exp(-s x) / gamma(p) over log s. All lower rates are summed as the first."""
    weights = _STEP * _RATES**power / gamma(power)
    weights[0] /= 1 - np.exp(-_STEP * power)
    return _decays(algebra, source, _RATES, weights)


def _reciprocal(algebra: Algebra, source: Tensor) -> Tensor:
    size = _negative_power(algebra, algebra.absolute(source), 1)
    return algebra.multiply(size, algebra.clip(algebra.multiply(source, _RATES[-1]), -1, 1))


def _log(algebra: Algebra, source: Tensor) -> Tensor:
    """log x is the integral of exp(-s) - exp(-s x) over log s."""
    return algebra.subtract(
        _STEP * np.exp(-_RATES).sum(), _decays(algebra, source, _RATES, np.full_like(_RATES, _STEP))
    )


def _odd_polynomial(algebra: Algebra, source: Tensor, coefficients: Sequence[float]) -> Tensor:
    square = algebra.multiply(source, source)
    total = algebra.multiply(square, coefficients[-1])
    for coefficient in coefficients[-2:0:-1]:
        total = algebra.multiply(algebra.add(total, coefficient), square)
    return algebra.multiply(algebra.add(total, coefficients[0]), source)


def _erf(algebra: Algebra, source: Tensor) -> Tensor:
    return algebra.apply("Tanh", _odd_polynomial(algebra, algebra.clip(source, -_ERF_LIMIT, _ERF_LIMIT), _ERF))


def _cosine(algebra: Algebra, source: Tensor) -> Tensor:
    """Mirror the angle at multiples of pi, where the cosine is symmetric, until it lies in 0..pi."""
    angle = algebra.absolute(source)
    for fold in range(_FOLDS, 0, -1):
        angle = algebra.binary("Min", angle, algebra.subtract(pi * 2**fold, angle))
    return _odd_polynomial(algebra, algebra.subtract(pi / 2, angle), _SINE)


SERIES: dict[str, Callable[[Algebra, Tensor], Tensor]] = {
    "Rsqrt": lambda algebra, source: _negative_power(algebra, source, 0.5),
    "Sqrt": lambda algebra, source: algebra.multiply(source, _negative_power(algebra, source, 0.5)),
    "Reciprocal": _reciprocal,
    "Log": _log,
    "Erf": _erf,
    "Cos": _cosine,
    "Sin": lambda algebra, source: _cosine(algebra, algebra.subtract(source, pi / 2)),
}

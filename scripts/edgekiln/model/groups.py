"""A grouped convolution as plain ones, for runtimes that have no groups."""

from dataclasses import replace

import numpy as np

from edgekiln.model.nodes import Conv


def split_groups(conv: Conv) -> list[tuple[range, Conv]]:
    """For each group, the input channels that it reads, and a convolution of those alone."""
    width = conv.weight.shape[1]
    shares = zip(np.split(conv.weight, conv.groups), np.split(conv.bias, conv.groups), strict=True)
    return [
        (range(group * width, (group + 1) * width), replace(conv, weight=weight, bias=bias, groups=1))
        for group, (weight, bias) in enumerate(shares)
    ]

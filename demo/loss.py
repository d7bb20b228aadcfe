"""A YOLO loss: generalised IoU for boxes, and cross-entropy for objectness and classes."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from demo.network import Head

ANCHOR_IOU = 0.4
"""Besides its best anchor, an object trains each one that fits it this well (Darknet's `iou_thresh`)."""
BOX_WEIGHT = 3.0


def head_loss(raw: Tensor, head: Head, truth: Tensor) -> Tensor:
    """One head's loss for each picture, on average. A row of `truth` is: picture, class, x, y, width, height."""
    pictures, _, rows, columns = raw.shape
    cells = raw.float().permute(0, 2, 3, 1).unflatten(3, (len(head.mask), -1))
    grid = torch.tensor([columns, rows])

    objects, slots = _matches(truth[:, 4:], head)
    picture, label, wanted = truth[objects, 0].long(), truth[objects, 1].long(), truth[objects, 2:]
    cell = (wanted[:, :2] * grid).long()
    index = picture, cell[:, 1], cell[:, 0], slots
    chosen = cells[index]

    centre = (cell + (chosen[:, :2].sigmoid() - 0.5) * head.scale_x_y + 0.5) / grid
    size = chosen[:, 2:4].clamp(max=4).exp() * head.anchors[head.mask][slots]
    fit = _generalised_iou(centre, size, wanted[:, :2], wanted[:, 2:])

    # Objectness learns how well the box fits, so that suppression keeps the best of several.
    objectness = torch.zeros(cells.shape[:-1])
    objectness[index] = 0.5 + 0.5 * fit.detach().clamp(min=0)
    classes = one_hot(label, chosen.shape[1] - 5).float()
    return (
        BOX_WEIGHT * (1 - fit).sum()
        + binary_cross_entropy_with_logits(cells[..., 4], objectness, reduction="sum")
        + binary_cross_entropy_with_logits(chosen[:, 5:], classes, reduction="sum")
    ) / pictures


def _matches(sizes: Tensor, head: Head) -> tuple[Tensor, ...]:
    """Pairs of an object and one of this head's anchors that should find it."""
    shared = torch.minimum(sizes[:, None], head.anchors).prod(dim=2)
    iou = shared / (sizes.prod(dim=1, keepdim=True) + head.anchors.prod(dim=1) - shared)
    matched = (iou > ANCHOR_IOU) | (iou == iou.amax(dim=1, keepdim=True))
    return tuple(matched[:, head.mask].nonzero(as_tuple=True))


def _generalised_iou(centre: Tensor, size: Tensor, other_centre: Tensor, other_size: Tensor) -> Tensor:
    lows = torch.stack([centre - size / 2, other_centre - other_size / 2])
    highs = torch.stack([centre + size / 2, other_centre + other_size / 2])
    shared = (highs.amin(dim=0) - lows.amax(dim=0)).clamp(min=0).prod(dim=1)
    union = size.prod(dim=1) + other_size.prod(dim=1) - shared
    hull = (highs.amax(dim=0) - lows.amin(dim=0)).prod(dim=1)
    return shared / union - (hull - union) / hull

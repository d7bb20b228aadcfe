"""Generated pictures of coloured shapes, with exact labels: the demo's data set.

The committed detectors (demo/ and tests/models/) were trained on these, so a change to how scenes look
calls for retraining them.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 320, 240
TRAINING_SEED = 999_999
"""The set that the committed detectors learnt from. Score them on any other."""

Floats = NDArray[np.float32]
Points = NDArray[np.float64]

_SUBPIXEL_BITS = 4


class ShapeLabel(NamedTuple):
    """One line of a Darknet label file: an index into LABELS, then centre and size as fractions of the picture."""

    label: int
    x: float
    y: float
    width: float
    height: float


def _polygon(corners: int, *radii: float) -> Points:
    """Corners evenly spaced around the origin, which take the radii in turn."""
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.asarray(np.column_stack([np.cos(angles), np.sin(angles)]) * np.resize(radii, corners)[:, None])


def _heart() -> Points:
    t = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    height = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    return np.asarray(np.column_stack([16 * np.sin(t) ** 3, -height]) / 16)


_OUTLINES = {
    "circle": _polygon(48, 0.9),
    "square": _polygon(4, 1.1),
    "triangle": _polygon(3, 1.15),
    "star": _polygon(10, 1.15, 0.5),
    "heart": _heart(),
}
LABELS = tuple(_OUTLINES)
_DISTRACTORS = (_polygon(8, 1.1, 0.4), _polygon(5, 1.0), _polygon(16, 1.1, 0.6), _polygon(6, 1.1, 0.3))


def draw_scene(seed: int | tuple[int, int], *, hard: bool = False) -> tuple[NDArray[np.uint8], list[ShapeLabel]]:
    """Draw one BGR picture and give its boxes. The seed `(s, n)` is picture n of the set that `write_scenes` calls s.

    `hard` adds clutter, unlabelled look-alikes, occlusion, low contrast, noise and small objects.
    """
    rng = np.random.default_rng(seed)
    dark = bool(rng.random() < 0.4)
    canvas = _background(rng, dark)
    if hard:
        _scribble(canvas, rng, count=8)
        for _ in range(rng.integers(2, 6)):
            distractor = _place(rng, _DISTRACTORS[rng.integers(len(_DISTRACTORS))], (8, 30))
            _paint(canvas, rng, distractor, dark, opacity=rng.uniform(0.4, 1))

    boxes = []
    for label, outline in _arrange(rng, hard):
        _paint(canvas, rng, outline, dark, opacity=rng.uniform(0.4, 1) if hard else 1)
        low, high = outline.min(axis=0) / (WIDTH, HEIGHT), outline.max(axis=0) / (WIDTH, HEIGHT)
        boxes.append(ShapeLabel(label, *((low + high) / 2).tolist(), *(high - low).tolist()))

    if hard:
        _scribble(canvas, rng, count=3)
    grain = rng.uniform(8, 40) if hard else rng.uniform(2, 10)
    canvas += (rng.random(canvas.shape, dtype=np.float32) - 0.5) * grain
    return np.clip(canvas, 0, 255).astype(np.uint8), boxes


def write_scenes(folder: Path, count: int, seed: int, *, hard: bool = False) -> list[Path]:
    """Write numbered PNG pictures, each with its Darknet .txt labels, and give the pictures' paths.

    Sets with different seeds share no picture, and a longer set starts with the shorter one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:05d}.png" for number in range(count)]
    for number, path in enumerate(paths):
        picture, boxes = draw_scene((seed, number), hard=hard)
        path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
        path.with_suffix(".txt").write_text("".join("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*box) for box in boxes))
    return paths


def _colour(rng: np.random.Generator, saturation: tuple[float, float], value: tuple[float, float]) -> Floats:
    hsv = np.array([[[rng.uniform(0, 360), rng.uniform(*saturation), rng.uniform(*value)]]], dtype=np.float32)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0] * 255, dtype=np.float32)


def _stretch(cells: Floats, width: int, height: int, interpolation: int = cv2.INTER_LINEAR) -> Floats:
    return np.asarray(cv2.resize(cells, (width, height), interpolation=interpolation), dtype=np.float32)


def _background(rng: np.random.Generator, dark: bool) -> Floats:
    """A wash of four muted colours, under soft clouds and faint ripples."""
    saturation, value = ((0.3, 0.7), (0.12, 0.38)) if dark else ((0.05, 0.3), (0.82, 0.98))
    corners = np.array([_colour(rng, saturation, value) for _ in range(4)]).reshape(2, 2, 3)
    clouds = rng.standard_normal((9, 12, 1), dtype=np.float32) * rng.uniform(1, 6)
    wash = _stretch(_stretch(corners, 12, 9, cv2.INTER_CUBIC) + clouds, WIDTH, HEIGHT, cv2.INTER_CUBIC)
    across, down = rng.uniform(-0.3, 0.3, 2).tolist()
    phase = np.arange(WIDTH, dtype=np.float32) * across + np.arange(HEIGHT, dtype=np.float32)[:, None] * down
    wash += cv2.cvtColor(np.sin(phase) * rng.uniform(0, 6), cv2.COLOR_GRAY2BGR)
    return wash


def _place(rng: np.random.Generator, outline: Points, radii: tuple[float, float]) -> Points:
    """Scale and turn a unit outline, and put it somewhere wholly inside the picture."""
    radius, angle = np.exp(rng.uniform(*np.log(radii))), rng.uniform(0, 2 * np.pi)
    turned = outline @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * radius
    return np.asarray(turned + rng.uniform(-turned.min(axis=0), (WIDTH, HEIGHT) - turned.max(axis=0)))


def _arrange(rng: np.random.Generator, hard: bool) -> list[tuple[int, Points]]:
    """Choose labelled outlines, largest first, so that a small one is never buried under a large one."""
    count, radii, most_shared = (rng.integers(5, 11), (8, 50), 0.5) if hard else (rng.integers(4, 9), (13, 56), 0.3)
    placed: list[tuple[int, Points]] = []
    for _ in range(3 * count):
        label = int(rng.integers(len(LABELS)))
        outline = _place(rng, _OUTLINES[LABELS[label]], radii)
        if all(_shared(outline, other) <= most_shared for _, other in placed):
            placed.append((label, outline))
        if len(placed) == count:
            break
    return sorted(placed, key=lambda item: -np.ptp(item[1], axis=0).prod())


def _shared(first: Points, second: Points) -> float:
    """The part of the smaller bounding box that lies in the other."""
    lows, highs = np.array([first.min(0), second.min(0)]), np.array([first.max(0), second.max(0)])
    return float((highs.min(0) - lows.max(0)).clip(0).prod() / (highs - lows).prod(axis=1).min())


def _paint(canvas: Floats, rng: np.random.Generator, outline: Points, dark: bool, opacity: float) -> None:
    """Fill an outline with a graded colour that stands out from the background, over a soft shadow."""
    margin = 8
    left, top = np.maximum(outline.min(axis=0).astype(int) - margin, 0)
    right, bottom = outline.max(axis=0).astype(int) + margin
    patch = canvas[top:bottom, left:right]
    height, width = patch.shape[:2]
    inside = outline - (left, top)

    shadow = cv2.GaussianBlur(_coverage(inside + rng.uniform(-3, 3, 2), width, height), (9, 9), 0)
    patch *= 1 - 0.35 * opacity * shadow
    colour = _colour(rng, (0.35, 0.8), (0.85, 1)) if dark else _colour(rng, (0.6, 0.95), (0.6, 0.95))
    fill = _stretch(colour + rng.uniform(-22, 22, (2, 2, 3)).astype(np.float32), width, height)
    patch += (fill - patch) * (opacity * _coverage(inside, width, height))


def _coverage(outline: Points, width: int, height: int) -> Floats:
    """How much of each pixel the outline covers, repeated for the three channels."""
    mask = np.zeros((height, width), dtype=np.uint8)
    # OpenCV counts from pixel centres; labels count from the picture's corner.
    corners = np.round((outline - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(mask, [corners], (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
    return np.asarray(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), dtype=np.float32) / np.float32(255)


def _scribble(canvas: Floats, rng: np.random.Generator, count: int) -> None:
    """Strokes of any colour: clutter when drawn before the shapes, occlusion when drawn after."""
    for _ in range(count):
        start, end = rng.integers(0, (WIDTH, HEIGHT), (2, 2)).tolist()
        cv2.line(canvas, start, end, _colour(rng, (0, 0.7), (0.2, 1)).tolist(), int(rng.integers(1, 6)))

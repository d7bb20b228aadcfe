"""Train a small Darknet detector from scratch on generated scenes, and write its weights beside the cfg."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from demo.loss import head_loss
from demo.network import Network
from edgekiln.datasets.shapes import TRAINING_SEED, draw_scene
from edgekiln.errors import KilnError

SCENES = 6000
BATCH = 16
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05


def batches(size: tuple[int, int], hard: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless pictures and their truth. Drawing costs more than learning, so scenes return, flipped and recoloured."""
    drawn = (draw_scene((TRAINING_SEED, number), hard=hard) for number in range(SCENES))
    scenes = [(cv2.resize(picture, size), np.array(boxes)) for picture, boxes in drawn]
    rng = np.random.default_rng(0)
    while True:
        pictures, truth = [], []
        for place, number in enumerate(rng.choice(SCENES, BATCH, replace=False)):
            picture, boxes = scenes[number][0], scenes[number][1].copy()
            for flip_code, column in ((1, 1), (0, 2)):
                if rng.random() < 0.5:
                    picture = cv2.flip(picture, flip_code)
                    boxes[:, column] = 1 - boxes[:, column]
            # Hues are uniform, so every order of the channels is as good an RGB picture as any other.
            channels = cv2.split(picture)
            pictures.append(cv2.merge([channels[channel] for channel in rng.permutation(3)]))
            truth.append(np.insert(boxes, 0, place, axis=1))
        scaled = np.stack(pictures) / np.float32(255)
        yield torch.from_numpy(scaled).permute(0, 3, 1, 2), torch.tensor(np.vstack(truth)).float()


def train(network: Network, steps: int, hard: bool) -> None:
    for head, bias in zip(network.heads, network.head_biases(), strict=True):
        bias.data.view(len(head.mask), -1)[:, 4] = -4  # Start from "few cells hold an object".
    kernels = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    others = [parameter for parameter in network.parameters() if parameter.ndim == 1]
    groups = [{"params": kernels, "weight_decay": WEIGHT_DECAY}, {"params": others, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)

    losses = []
    for step, (pictures, truth) in zip(range(1, steps + 1), batches(network.size, hard), strict=False):
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(pictures)
        loss = torch.stack(
            [head_loss(raw, head, truth) for raw, head in zip(outputs, network.heads, strict=True)]
        ).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 250 == 0:
            print(f"step {step} of {steps}: loss {np.mean(losses[-250:]):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cfg", type=Path)
    parser.add_argument("--steps", type=int, default=6000, help=f"batches of {BATCH} pictures (default: %(default)s)")
    parser.add_argument("--hard", action="store_true", help="train on the hard scenes")
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: the cfg's")
    arguments = parser.parse_args()

    # One thread, so that the order of sums, and with it the result, does not depend on the count of cores.
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    try:
        network = Network(arguments.cfg, arguments.size and tuple(arguments.size)).to(memory_format=torch.channels_last)
    except KilnError as error:
        raise SystemExit(str(error)) from None
    train(network, arguments.steps, arguments.hard)
    network.save_weights(arguments.cfg.with_suffix(".weights"), seen=arguments.steps * BATCH)


if __name__ == "__main__":
    main()

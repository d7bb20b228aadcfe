"""The fingerprint in an arch.json, or in saved `xdputil query` output. Planning imports this: it needs no library."""

import re
from pathlib import Path

from edgekiln.devices.vitis.dpu import DEFAULT_OVERLAY, SIZES, Dpu, size_name
from edgekiln.errors import KilnError, did_you_mean
from edgekiln.text import read_text

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HINT = "Give the board's `fingerprint:`, or save the output of `xdputil query` on the board as the arch file."

# The targets that Vitis AI registers. The ALU is half as wide as the convolution engine.
_ISA1 = {size_name(*size): 0x101000016010000 | size[0] // 2 << 8 | code for code, size in enumerate(SIZES[:8])}
_ARGMAX = 1 << 30
_RELEASE_FEATURES = {"vitis-2.5": 0, "smartcam": 0, "vitis-3.0": _ARGMAX}


def read_arch(path: Path, overlay: str | None = None) -> int:
    """`overlay` tells which release a target's name is meant in.

    The file is searched and not parsed, since a saved query often has a prompt, log lines or colours around it.
    """
    text = _COLOUR.sub("", read_text(path, max_bytes=1_000_000, strict=False))
    try:
        fingerprint = _choose(_fingerprints(text), _values(text, "target"), overlay)
        return Dpu.from_fingerprint(fingerprint).fingerprint
    except KilnError as error:
        raise KilnError(f"{path}: {error}") from None


def _values(text: str, key: str) -> list[str]:
    found = re.findall(rf"""["']{key}["']\s*:\s*["']?([^"',}}\s]*)""", text)
    return list(dict.fromkeys(found))


def _fingerprints(text: str) -> list[int]:
    """Those of the DPU cores. A query also lists the softmax core, with fingerprint 0."""
    found = set()
    for value in _values(text, "fingerprint"):
        if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}", value):
            raise KilnError(f"The fingerprint '{value[:40]}' is not a number such as 0x101000016010407.")
        found.add(int(value, 16 if value[:2].lower() == "0x" else 10))
    return sorted(found - {0})


def _choose(fingerprints: list[int], targets: list[str], overlay: str | None) -> int:
    if len(fingerprints) > 1 or len(targets) > 1:
        listed = ", ".join([*map(hex, fingerprints), *targets])
        raise KilnError(f"It names several DPUs: {listed}. Give the one to build for as `fingerprint:`.")
    if not fingerprints and not targets:
        raise KilnError(
            'It names no DPU. An arch.json holds {"fingerprint": "0x..."} or {"target": "DPUCZDX8G_..."}. If this is '
            "the output of `xdputil query`, load the DPU on the board (`xmutil loadapp`) and run the query again."
        )
    if not fingerprints:
        return fingerprint_of(targets[0], overlay or DEFAULT_OVERLAY)
    if targets and fingerprints[0] not in {fingerprint_of(targets[0], release) for release in _RELEASE_FEATURES}:
        raise KilnError(
            f"The target {targets[0]} and the fingerprint {fingerprints[0]:#x} are different DPUs, and vai_c would "
            "follow the target. Remove the one that is wrong."
        )
    return fingerprints[0]


def is_target_name(text: str) -> bool:
    return text.upper().startswith("DPUC")


def fingerprint_of(target: str, overlay: str) -> int:
    """Return what a target's name means in the release of an overlay."""
    if custom := re.fullmatch(r"DPUCZDX8G_ISA\d_B\d+_([0-9A-Fa-f]{16})", target):
        return int(custom[1], 16)
    known = {f"DPUCZDX8G_ISA1_{size}": value | _RELEASE_FEATURES[overlay] for size, value in _ISA1.items()}
    known |= _isa0_targets()
    if target not in known:
        raise KilnError(f"'{target[:60]}' is no DPUCZDX8G target of Vitis AI.{did_you_mean(target, known)} {_HINT}")
    return known[target]


def _isa0_targets() -> dict[str, int]:
    """As Vitis AI 2.0, the last release with ISA0, registers them."""
    targets = {"DPUCZDX8G_ISA0_B4096_MAX_EM": 0x1000030F7014407}
    for code, (pixels, channels) in enumerate(SIZES[:8]):
        name = f"DPUCZDX8G_ISA0_{size_name(pixels, channels)}"
        targets[f"{name}_MIN"] = 0x100002022010100 | code
        targets[f"{name}_MAX"] = 0x1000020F7010000 | pixels // 2 * 0x1100 | code
        if channels * pixels >= 96:
            targets[f"{name}_MAX_BG2"] = targets[f"{name}_MAX"] & ~(1 << 24)
    return targets

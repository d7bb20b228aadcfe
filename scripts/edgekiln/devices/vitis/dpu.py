"""What a DPUCZDX8G can do, decoded from its fingerprint. Planning imports this, so it needs no library."""

from dataclasses import dataclass

from edgekiln.config.devices import DEVICES
from edgekiln.errors import KilnError, did_you_mean

DEFAULT_OVERLAY = "vitis-2.5"
BANK_DEPTH = 2048
# Pixel and channel parallelism, by the fingerprint's lowest four bits. ISA0 lacks the last.
SIZES = ((4, 8), (4, 10), (8, 8), (4, 12), (8, 10), (8, 12), (8, 14), (8, 16), (4, 4), (2, 6), (2, 8), (2, 4))

STOCK = {name: device.overlays for name, device in DEVICES.items() if device.overlays}
_OTHER_FAMILIES = {2: "DPUCAHX8H", 3: "DPUCAHX8L", 4: "DPUCZDI4G", 5: "DPUCVDX8H", 6: "DPUCVDX8G", 7: "DPUCADF8H"}
_ASK_THE_BOARD = "Run `xdputil query` on the board, and copy its `fingerprint`."


@dataclass(frozen=True)
class Engine:
    """The limits of the unit that runs one kind of layer."""

    kernel: int
    stride: int
    activations: frozenset[str] = frozenset({"linear"})
    leading_pad: int = 15  # at the top and the left


@dataclass(frozen=True)
class Dpu:
    fingerprint: int
    isa: int
    pixel_parallel: int
    channel_parallel: int
    alu_parallel: int  # pixels at once in a depthwise convolution
    bank_groups: int
    channel_augmentation: bool
    argmax: bool
    conv: Engine
    depthwise: Engine | None
    pool: Engine

    @property
    def name(self) -> str:
        """For people. Several fingerprints share a name, so the compiler is never given it."""
        return f"DPUCZDX8G_ISA{self.isa}_{size_name(self.pixel_parallel, self.channel_parallel)}"

    @property
    def max_channels(self) -> int:
        return 256 * self.channel_parallel

    def __str__(self) -> str:
        return f"{self.name} ({self.fingerprint:#x})"

    @staticmethod
    def from_fingerprint(fingerprint: int) -> "Dpu":
        _check(fingerprint)

        def bits(lowest: int, count: int = 1) -> int:
            return fingerprint >> lowest & (1 << count) - 1

        def activations(**present: int) -> frozenset[str]:
            return frozenset({"linear", "relu", *(kind for kind, bit in present.items() if bit)})

        isa = bits(48, 8)
        depthwise: Engine | None
        if isa == 1:
            conv = Engine(16, 8, activations(leaky=bits(28), relu6=True, hard_swish=True), leading_pad=255)
            depthwise = Engine(256, 256, activations(leaky=bits(29), relu6=True, hard_swish=True))
            pool = Engine(256, 256)
        else:
            conv = Engine(16, 8, activations(leaky=bits(28), relu6=bits(29)), leading_pad=255)
            depthwise = Engine(16, 8, activations(relu6=bits(31))) if bits(12, 4) else None
            pool = Engine(8, 8)
        return Dpu(
            fingerprint,
            isa,
            *SIZES[bits(0, 4)],
            alu_parallel=bits(8 if isa == 1 else 12, 4),
            bank_groups=bits(24, 2),
            channel_augmentation=bool(bits(26)),
            argmax=isa == 1 and bool(bits(30)),
            conv=conv,
            depthwise=depthwise,
            pool=pool,
        )


def size_name(pixel_parallel: int, channel_parallel: int) -> str:
    """AMD names a size by its operations in one clock cycle."""
    return f"B{2 * pixel_parallel * channel_parallel**2}"


def stock_fingerprint(device: str, overlay: str | None = None) -> int:
    """The fingerprint of the design that AMD publishes for a board."""
    overlays, overlay = STOCK[device], overlay or DEFAULT_OVERLAY
    if overlay not in overlays:
        raise KilnError(
            f"{device} has no stock overlay '{overlay}'.{did_you_mean(overlay, overlays)} It has "
            f"{', '.join(overlays)}. For another design, give `arch:` or `fingerprint:`."
        )
    return overlays[overlay]


def _check(fingerprint: int) -> None:
    family, isa, size = fingerprint >> 56, fingerprint >> 48 & 0xFF, fingerprint & 0xF
    if family in _OTHER_FAMILIES:
        raise KilnError(
            f"The fingerprint {fingerprint:#x} is of a {_OTHER_FAMILIES[family]}. edgekiln builds only for the "
            "DPUCZDX8G of Zynq UltraScale+ boards, whose fingerprints begin with 0x101 or 0x100."
        )
    if family != 1 or isa > 1:
        raise KilnError(
            f"{fingerprint:#x} is not the fingerprint of a DPUCZDX8G, which has 15 hex digits and begins with 0x101 "
            f"or 0x100. {_ASK_THE_BOARD}"
        )
    if size >= len(SIZES) - (isa == 0):
        raise KilnError(f"The fingerprint {fingerprint:#x} ends in {size:x}, which is no DPU's size. {_ASK_THE_BOARD}")
    if not fingerprint >> 24 & 3:
        raise KilnError(f"The fingerprint {fingerprint:#x} describes a DPU with no image banks. {_ASK_THE_BOARD}")

"""edgekiln, from model.npz and pixels/ in the working folder to the file that a kit would hold."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.graph_files import read_network, write_graphs
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.devices.vitis.quantizing import budget_of
from edgekiln.formats.onnx.qdq import to_qdq
from edgekiln.model.files import load_model
from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import Model
from edgekiln.quantize.distillation.distill import plan_tuning
from edgekiln.quantize.pipeline import quantize_fixed, quantize_scaled
from edgekiln.records.export import Substitute
from edgekiln.records.verdict import MAX_LOSS
from edgekiln.runtime.arrays import Array, Network
from edgekiln.runtime.tasks.spec import Spec

KV260 = Dpu.from_fingerprint(stock_fingerprint("kv260"))
BUDGET = budget_of({"fingerprint": KV260.fingerprint, "max_loss": MAX_LOSS})


class _Saved(Sequence[Array]):
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(folder.iterdir())

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        return np.load(self.paths[index])


def for_kv260(model: Model, substitute: Substitute = "hard_swish") -> Model:
    return prepare(model, KV260, replace_mish=substitute)[0]


def read_back(path: Path, spec: Spec) -> FixedModel:
    """The written graph, which must keep the DPU's limits."""
    fixed = read_fixed(path, spec)
    if faults := check_limits(fixed):
        raise SystemExit("\n".join([f"{path} breaks the DPU's limits:", *faults]))
    return fixed


def simulated(path: Path, spec: Spec) -> tuple[Network, Spec]:
    return read_network(path, spec), read_back(path, spec).model.spec


def main(number_format: str, output: str, substitute: Any = "auto") -> None:
    model, pixels = load_model(Path("model.npz")), _Saved(Path("pixels"))
    if number_format == "qdq":
        Path(output).write_bytes(to_qdq(quantize_scaled(model, pixels, threads=1).product).SerializeToString())
        return
    prepared = for_kv260(model, substitute)
    result = quantize_fixed(
        prepared, pixels, DPU_LIMITS, substitute, threads=1, tuning=plan_tuning(prepared, model, None), budget=BUDGET
    )
    write_graphs(result.product.fixed, Path(output))


if __name__ == "__main__":
    main(*sys.argv[1:])

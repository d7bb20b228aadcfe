"""The outputs of any other model, for `detect`: as the user's own file names and shapes them."""

import collections
import contextlib
import io
import math
import os
import zipfile
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Optional, Sequence, Tuple

import numpy as np

from ...arrays import Array
from ...errors import KilnError
from ...tasks.channels import tensor_heads
from ...tasks.pictures import SUFFIXES
from ..media import CODECS, MediaSource, refuse_overwriting, stem_of
from .presenter import Presenter, Save


class Tensors(Presenter):
    def decode(self, outputs: Sequence[Array], size: Tuple[int, int]) -> Dict[str, Array]:
        return {head.name: head.restore(output) for head, output in zip(tensor_heads(self.spec), outputs)}

    def as_text(self, results: Mapping[str, Array]) -> List[str]:
        lines, longest = [f"{len(results)} {'output' if len(results) == 1 else 'outputs'}"], max(map(len, results))
        for name, values in results.items():
            span = f"from {float(values.min()):.4g} to {float(values.max()):.4g}" if values.size else "empty"
            lines.append(f"{name:{longest}}  {values.dtype} {list(values.shape)}  {span}")
        return lines

    def as_json(self, results: Mapping[str, Array]) -> Dict[str, Any]:
        outputs = [
            {
                "name": name,
                "shape": list(values.shape),
                "dtype": str(values.dtype),
                "min": _finite(float(values.min())) if values.size else None,
                "max": _finite(float(values.max())) if values.size else None,
            }
            for name, values in results.items()
        ]
        return {"outputs": outputs}

    def plan_files(self, sources: Sequence[MediaSource], output: Path) -> List[Path]:
        """Sources that differ only in their suffix keep it, as in a.jpg.npz and a.png.npz."""
        suffix = "" if output.is_dir() else output.suffix.lower()
        if suffix in (*SUFFIXES, *CODECS):
            raise KilnError(f"--output {output} cannot hold this model's tensors. Name a folder, or a .npz file.")
        if suffix == ".npz":
            if len(sources) > 1 or sources[0].kind != "picture":
                raise KilnError(f"--output {output} names one file, which holds one picture's outputs. Name a folder.")
            paths = [output]
        else:
            stems = collections.Counter(map(stem_of, sources))
            names = (stem_of(each) if stems[stem_of(each)] == 1 else Path(each.name).name for each in sources)
            paths = [output / f"{name}.npz" for name in names]
        refuse_overwriting(sources, paths, "Writing")
        return paths

    @contextlib.contextmanager
    def open_file(self, path: Path, source: MediaSource, rate: float) -> Iterator[Save]:
        """Each frame of a video has a file of its own."""

        def save(number: int, frame: Array, results: Mapping[str, Array]) -> None:
            _write_npz(path if source.kind == "picture" else path.with_name(f"{path.stem}-{number:06}.npz"), results)

        path.parent.mkdir(parents=True, exist_ok=True)
        yield save


def _finite(value: float) -> Optional[float]:
    return float(f"{value:.7g}") if math.isfinite(value) else None


def _write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    """numpy's own `savez` would take an output named `file` for its argument."""
    partial = path.with_name(f".writing-{os.getpid()}.npz")
    try:
        with zipfile.ZipFile(str(partial), "w") as archive:
            for name, values in arrays.items():
                data = io.BytesIO()
                np.save(data, values)
                archive.writestr(zipfile.ZipInfo(f"{name}.npy"), data.getvalue())
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()

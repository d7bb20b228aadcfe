"""Opens a kit or bundle, whether it is a folder or an archive."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edgekiln.bundles.integrity import Fault, find_faults
from edgekiln.bundles.manifests import RawManifest, load_manifest
from edgekiln.config.fields import not_found
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import CHECKSUMS
from edgekiln.runtime.bundle.manifest import MANIFEST
from edgekiln.store.archives import open_archive

START_AGAIN = "Do not use it. Copy or unpack it again, or get it again from whoever built it."


class Bundle(NamedTuple):
    folder: Path
    manifest: RawManifest

    def copy_to(self, destination: Path) -> None:
        """Copy its own files, and none that a user has left among them."""
        for name in [*self.manifest["files"], MANIFEST, CHECKSUMS]:
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.folder / name, destination / name)


@contextmanager
def examined(path: Path) -> Iterator[tuple[Path, list[Fault]]]:
    """The bundle's folder, which for an archive lasts as long as the block, and all that is wrong with it."""
    if not path.exists():
        raise KilnError(not_found(str(path.absolute())))
    if path.is_dir():
        if not _holds_bundle(path):
            inside = [str(each) for each in sorted(path.iterdir()) if _holds_bundle(each)]
            hint = f" Did you mean {' or '.join(inside[:3])}?" if inside else ""
            raise KilnError(f"{path} has no {MANIFEST}, so it is not a kit or bundle.{hint}")
        yield path, find_faults(path)
        return
    with tempfile.TemporaryDirectory(prefix="edgekiln-") as scratch:
        top = Path(scratch, "unpacked")
        with open_archive(path) as archive:
            archive.extract(top)
            names = archive.names()
        folder = next((each for each in (top, *sorted(top.iterdir())) if _holds_bundle(each)), None)
        if folder is None:
            raise KilnError(f"{path} holds no {MANIFEST}, so it is not a kit or bundle.")
        strays = [name for name in names if not (top / name).is_relative_to(folder)]
        yield folder, find_faults(folder) + [Fault("extra", name, "beside the bundle's folder") for name in strays]


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """Refuses one that is damaged. Extra files are the user's own, such as a picture that `detect` drew."""
    with examined(path) as (folder, faults):
        if lines := [f"  {fault}" for fault in faults if fault.kind != "extra"]:
            raise KilnError("\n".join([f"{path} is not as it was built:", *lines, START_AGAIN]))
        yield Bundle(folder, load_manifest(folder))


def _holds_bundle(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (MANIFEST, CHECKSUMS))

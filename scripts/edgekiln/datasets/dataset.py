"""A chosen set of pictures with their labels, and the one file that holds it between steps."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import overload

from edgekiln.datasets.alteration import Alteration
from edgekiln.datasets.class_names import match_classes
from edgekiln.datasets.files import Files, is_hidden
from edgekiln.datasets.labels import Labels, Truth
from edgekiln.errors import KilnError
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.tasks.pictures import SUFFIXES, decode_picture, prepare
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.text import portable_name

log = logging.getLogger(__name__)

FEW_FOR_CALIBRATION = 32
_UNREADABLE = (".avif", ".gif", ".heic", ".heif")
_INDEX = "index.json"


@dataclass(frozen=True)
class Sample:
    name: str
    sha256: str
    truths: list[Truth] | None  # None in a set without labels
    read: Callable[[], bytes]
    alteration: Alteration | None = None  # `truths` already allow for it

    @property
    def folder(self) -> str | None:
        """The name of the folder that holds it, which in a classification set is its class. None at the set's top."""
        return PurePosixPath(self.name).parent.name or None

    def picture(self) -> Array:
        picture = decode_picture(self.read(), self.name)
        return self.alteration.apply(picture) if self.alteration else picture


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    categories: list[str]  # see `Labels.categories`

    @property
    def labelled(self) -> bool:
        return bool(self.samples) and self.samples[0].truths is not None

    @property
    def altered(self) -> bool:
        return any(sample.alteration for sample in self.samples)

    def truths(self, labels: Sequence[str]) -> list[list[Truth]]:
        """Each picture's objects, with the class ids of a model that has these labels."""
        if self.categories:
            ids = match_classes(self.categories, labels)
            return [
                [truth._replace(class_id=ids[truth.class_id]) for truth in sample.truths or [] if truth.class_id in ids]
                for sample in self.samples
            ]
        for sample in self.samples:
            highest = max((truth.class_id for truth in sample.truths or []), default=0)
            if highest >= len(labels):
                raise KilnError(
                    f"The labels of {sample.name} have class {highest}, but the model's classes are 0 to "
                    f"{len(labels) - 1}. Do they belong to this model?"
                )
        return [sample.truths or [] for sample in self.samples]


class Pixels(Sequence[Array]):
    """A data set as a network's inputs. Each is decoded when it is asked for, so a large set takes no memory."""

    def __init__(self, dataset: Dataset, spec: Spec) -> None:
        self._samples, self._spec = dataset.samples, spec

    def __len__(self) -> int:
        return len(self._samples)

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...
    def __getitem__(self, index: int | slice) -> Array | list[Array]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return prepare(self._samples[index].picture(), self._spec)


def is_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not is_hidden(name)


def picture_names(files: Files, place: str) -> list[str]:
    """The pictures among some files, by name."""
    visible = [name for name in files.names() if not is_hidden(name)]
    names = sorted((name for name in visible if name.lower().endswith(SUFFIXES)), key=portable_name)
    others = [portable_name(name) for name in visible if name.lower().endswith(_UNREADABLE)]
    if others:
        log.warning("%s: %d pictures such as %s are left out. Convert them to JPEG.", place, len(others), others[0])
    if not names:
        suffixes = sorted({PurePosixPath(name).suffix or name for name in visible})[:6]
        found = f"only {', '.join(suffixes)} files" if suffixes else "no files"
        raise KilnError(f"{place} has {found}, and no pictures ({', '.join(SUFFIXES)}).")
    return names


def choose(
    files: Files, names: Iterable[str], count: int | None, labels: Labels | None = None, leave_out: Collection[str] = ()
) -> tuple[Dataset, list[str]]:
    """The first `count` pictures whose sha256 is not in `leave_out`, and the names of those that were."""
    samples: list[Sample] = []
    passed_over = []
    for file in names:
        if len(samples) == count:
            break
        name, data = portable_name(file), files.read(file)
        digest = hashlib.sha256(data).hexdigest()
        if digest in leave_out:
            passed_over.append(name)
            continue
        height, width = decode_picture(data, name).shape[:2]
        samples.append(
            Sample(name, digest, labels.of(name, (width, height)) if labels else None, _reader(files.read, file))
        )
    return Dataset(_fill_labels(samples) if labels else samples, labels.categories if labels else []), passed_over


def altered_copies(dataset: Dataset) -> Dataset:
    """Return a stand-in for unseen pictures: each picture shifted, shrunk and relit, with its labels."""
    samples = []
    for number, sample in enumerate(dataset.samples):
        alteration = Alteration.draw(number, sample.picture().shape)
        truths = sample.truths and [truth._replace(box=alteration.move(truth.box)) for truth in sample.truths]
        samples.append(replace(sample, truths=truths, alteration=alteration))
    return replace(dataset, samples=samples)


def listed_pictures(names: Sequence[str], labels: Labels) -> list[str]:
    """Return the pictures that the labels cover. Nothing is known of the others, so they cannot be scored."""
    listed = [name for name in names if labels.covers(portable_name(name))]
    if not listed:
        raise _no_labels(portable_name(names[0]))
    if len(listed) < len(names):
        log.warning(
            "%s lists %d of the %d pictures. The gate leaves out the others, such as %s.",
            labels.name,
            len(listed),
            len(names),
            portable_name(min(set(names) - set(listed))),
        )
    return listed


def _no_labels(example: str) -> KilnError:
    return KilnError(f"The labels name none of the pictures, such as {example}. Do they belong to this data set?")


def _fill_labels(samples: list[Sample]) -> list[Sample]:
    unknown = [sample.name for sample in samples if sample.truths is None]
    if unknown and len(unknown) == len(samples):
        raise _no_labels(unknown[0])
    if unknown:
        log.warning(
            "%d pictures, such as %s, have no labels, and count as holding no objects.", len(unknown), unknown[0]
        )
    return [replace(sample, truths=sample.truths or []) for sample in samples]


def _reader(read: Callable[[str], bytes], name: str) -> Callable[[], bytes]:
    return lambda: read(name)


def save_dataset(dataset: Dataset, path: Path) -> None:
    """Write the pictures, as they are, into a zip file. Equal sets give equal bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in _members(dataset):
            archive.writestr(zipfile.ZipInfo(name), data)


def _members(dataset: Dataset) -> Iterator[tuple[str, bytes]]:
    entries = [
        {"name": each.name, "sha256": each.sha256, "truths": each.truths}
        | ({"alteration": each.alteration} if each.alteration else {})
        for each in dataset.samples
    ]
    yield _INDEX, json.dumps({"categories": dataset.categories, "pictures": entries}).encode()
    for digest, sample in {sample.sha256: sample for sample in dataset.samples}.items():
        yield digest, sample.read()


def load_dataset(path: Path) -> Dataset:
    """Open a saved set. Its pictures may be read from several threads."""
    archive = zipfile.ZipFile(path)
    index = json.loads(archive.read(_INDEX))
    samples = []
    for entry in index["pictures"]:
        truths = entry["truths"] and [Truth(class_id, tuple(box), crowd) for class_id, box, crowd in entry["truths"]]
        alteration = Alteration(*entry["alteration"]) if "alteration" in entry else None
        samples.append(
            Sample(entry["name"], entry["sha256"], truths, _reader(archive.read, entry["sha256"]), alteration)
        )
    return Dataset(samples, index["categories"])

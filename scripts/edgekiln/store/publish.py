"""Publishing to a folder or an fsspec URL.

<base>/<target>/<version>/    the archive, its side files and summary.json; no file here is ever replaced
<base>/<target>/latest.json   written last, so it always names a complete version
"""

import json
import re
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import file_digest, stream_digest
from edgekiln.runtime.redaction import ENCODE_IT, is_misread, may_hide_password
from edgekiln.store.atomic import copy_file
from edgekiln.store.sharing import share
from edgekiln.store.urls import public_url

FORMAT_VERSION = 1
VERSION_DIGITS = 16
LATEST, SUMMARY = "latest.json", "summary.json"
OBJECT_STORES = {"s3", "gs", "gcs", "abfs"}  # These have no folders, and show an object only once it is whole.


@dataclass(frozen=True)
class Published:
    version: str
    url: str  # Of the archive, with no credentials.
    sha256: str
    summary: dict[str, Any]


def publish(
    archive: Path, base: str, target: str, *, side_files: Sequence[Path] = (), summary: Mapping[str, Any]
) -> Published:
    """Publish `archive`, read it back, and point `latest` at it. An existing version keeps its first files."""
    sha256 = file_digest(archive)
    version = sha256[:VERSION_DIGITS]
    pointer = {"format_version": FORMAT_VERSION, "version": version, "archive": archive.name, "sha256": sha256}
    with _opened(base, target, "publish to") as (filesystem, folder), tempfile.TemporaryDirectory() as scratch:
        for file in (archive, *side_files, _json_file(Path(scratch, SUMMARY), summary)):
            destination = f"{folder}/{version}/{file.name}"
            is_new = not filesystem.exists(destination)
            if is_new:
                with suppress(FileExistsError):
                    _put(filesystem, file, destination, "create")
            if file == archive and _remote_sha256(filesystem, destination) != sha256:
                raise KilnError(
                    f"{target}/{version}/{file.name} in {public_url(base)} "
                    f"{'was damaged on its way there' if is_new else 'no longer matches its digest'}. "
                    "A published file is never replaced: remove that one, and publish again."
                )
        _put(filesystem, _json_file(Path(scratch, LATEST), pointer), f"{folder}/{LATEST}", "overwrite")
        return _published(filesystem, folder, pointer, base, target)


def read_latest(base: str, target: str) -> Published | None:
    """The newest published build of `target`, or None if there has been none."""
    with _opened(base, target, "read") as (filesystem, folder):
        try:
            content = filesystem.cat_file(f"{folder}/{LATEST}")
        except FileNotFoundError:
            return None
        where = f"{public_url(base)}/{target}/{LATEST}"
        try:
            pointer = json.loads(content)
            if pointer["format_version"] != FORMAT_VERSION:
                raise KilnError(
                    f"{where} has format version {pointer['format_version']}, but this edgekiln reads version "
                    f"{FORMAT_VERSION}. Upgrade edgekiln."
                )
            return _published(filesystem, folder, pointer, base, target)
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            raise KilnError(f"{where} is damaged, or names a version that is gone. Delete it.") from None


def _published(filesystem: Any, folder: str, pointer: dict[str, Any], base: str, target: str) -> Published:
    version = pointer["version"]
    summary = json.loads(filesystem.cat_file(f"{folder}/{version}/{SUMMARY}"))
    url = f"{public_url(base).rstrip('/')}/{target}/{version}/{pointer['archive']}"
    return Published(version, url, pointer["sha256"], summary)


@contextmanager
def _opened(base: str, target: str, verb: str) -> Iterator[tuple[Any, str]]:
    """The file system and the target's folder in it. Each back end has its own exceptions; all become KilnError."""
    if is_misread(base):
        raise KilnError(f"Could not {verb} {public_url(base)}: it has no host and port where they belong. {ENCODE_IT}.")
    try:
        filesystem, root = fsspec.url_to_fs(base)
        filesystem.invalidate_cache()
        yield filesystem, f"{root.rstrip('/')}/{target}"
    except KilnError:
        raise
    except Exception as error:
        reason = re.sub(r"\w+://[^\s\"']+", lambda url: public_url(url[0]), str(error))
        advice = "Install that package" if isinstance(error, ImportError) else "Check the address and your access to it"
        if may_hide_password(base):  # the back end's message may quote a part of it as the host
            reason, advice = type(error).__name__, ENCODE_IT
        elif isinstance(error, PermissionError) and base.startswith("s3:"):
            advice = "The key needs s3:GetObject, s3:PutObject and s3:ListBucket"
        raise KilnError(f"Could not {verb} {public_url(base)}: {reason}\n{advice}.") from None


def _json_file(path: Path, value: Mapping[str, Any]) -> Path:
    path.write_text(json.dumps(dict(value), indent=2, sort_keys=True) + "\n")
    return path


def _remote_sha256(filesystem: Any, path: str) -> str:
    with filesystem.open(path, "rb") as file:
        return stream_digest(file)


def _put(filesystem: Any, file: Path, destination: str, mode: str) -> None:
    """Write one file so that no reader sees a part of it."""
    protocols = {filesystem.protocol} if isinstance(filesystem.protocol, str) else set(filesystem.protocol)
    if isinstance(filesystem, LocalFileSystem):
        copy_file(file, Path(destination))
        share(Path(destination))
    elif protocols & OBJECT_STORES:
        filesystem.put_file(str(file), destination, mode=mode)
    else:
        partial = f"{destination}.partial-{secrets.token_hex(4)}"
        filesystem.makedirs(destination.rpartition("/")[0], exist_ok=True)
        filesystem.put_file(str(file), partial)
        filesystem.mv(partial, destination)

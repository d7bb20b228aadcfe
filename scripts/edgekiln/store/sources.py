"""From a source in the config to a checked file.

Downloads are kept as `<cache>/downloads/<sha256>`. A file whose SHA-256 is not known yet has a slot there of
another name, made from its MD5 or its URL. The slot is where a user puts a file by hand.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.store import pins
from edgekiln.store.archives import open_archive
from edgekiln.store.atomic import clone, copy_file, explaining_full_disk, scratch_folder
from edgekiln.store.download import DownloadError, download
from edgekiln.store.sharing import exclusively, make_folder, mark_used, share
from edgekiln.store.urls import file_name, pin_key, public_url

log = logging.getLogger(__name__)

WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|script|meta|!--)", re.I)


@dataclass(frozen=True)
class SourceFile:
    """Checksums are of the whole file: the archive, when there is a `member`."""

    path: str | None = None  # Relative to the lock file's folder, which is the config's.
    urls: tuple[str, ...] = ()
    sha256: str | None = None
    md5: str | None = None
    member: str | None = None
    name: str | None = None  # The file's name in a mirror, for a URL that shows none.


def fetch(
    source: SourceFile, destination: Path, *, cache: Path, mirrors: list[str], lock_file: Path, label: str
) -> None:
    """Write the source's file, or its member, to `destination`. `label` is its config key, for messages."""
    try:
        if source.path is not None:
            file = _local_file(source, lock_file.parent / Path(source.path).expanduser())
            _deliver(file, source.member, destination)
        else:
            _fetch_remote(source, destination, cache / "downloads", mirrors, lock_file)
    except (KilnError, OSError) as error:
        raise KilnError(f"{label}: {error}") from None


def download_lock(slot: Path) -> Path:
    return slot.parent.parent / "locks" / f"download-{slot.stem}"


def _deliver(file: Path, member: str | None, destination: Path) -> None:
    if member is None:
        copy_file(file, destination)
    else:
        with open_archive(file) as archive:
            archive.copy(member, destination)


def _local_file(source: SourceFile, file: Path) -> Path:
    if not file.is_file():
        raise KilnError(f"{file} {'is not a file' if file.exists() else 'does not exist'}. Check the path.")
    if source.sha256 or source.md5:
        try:
            _verify(file, source)
        except DownloadError as error:
            raise KilnError(f"{file}: {error}.\nIf the file was meant to change, update the checksum.") from None
    return file


def _verify(file: Path, source: SourceFile) -> str:
    """The file's SHA-256, if it can be the source's file."""
    found = {"sha256": file_digest(file)}
    with file.open("rb") as stream:
        start = stream.read(1024)
    if source.md5:
        found["md5"] = file_digest(file, "md5")
    expected = {kind: value.lower() for kind, value in (("sha256", source.sha256), ("md5", source.md5)) if value}
    wrong = [kind for kind in expected if found[kind] != expected[kind]]
    if wrong or not expected:
        if WEB_PAGE.match(start):
            raise DownloadError("it is an HTML page, not the file (a login, a proxy's notice or a preview?)")
        if not start:
            raise DownloadError("it is empty")
    if wrong:
        kind, size = wrong[0], file.stat().st_size
        raise DownloadError(f"its {size:,} bytes have {kind} {found[kind]}, but {expected[kind]} is expected")
    return found["sha256"]


def _slot_name(source: SourceFile) -> str:
    for kind, value, digits in (("sha256", source.sha256, 64), ("md5", source.md5, 32)):
        if value and not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", value):
            raise KilnError(f"{value!r} is not a valid {kind}, which has {digits} hexadecimal digits.")
    if source.sha256:
        return source.sha256.lower()
    if source.md5:
        return f"md5-{source.md5.lower()}"
    if not source.urls:
        raise KilnError("the source has neither a path nor a URL. Give it one.")
    return f"url-{sha256_json(pin_key(source.urls[0]))[:16]}"


def _fetch_remote(source: SourceFile, destination: Path, downloads: Path, mirrors: list[str], lock_file: Path) -> None:
    needs_pin = not (source.sha256 or source.md5)
    with ExitStack() as stack:
        # The lock comes before the pin is read, so that of two first uses the second obeys the first.
        locked = stack.enter_context(
            exclusively(download_lock(downloads / _slot_name(source)), "fetching the same file")
        )
        if needs_pin:
            source = replace(source, sha256=pins.pinned(lock_file, source.urls))
        slot = downloads / _slot_name(source)
        if needs_pin and source.sha256:
            stack.enter_context(exclusively(download_lock(slot), "fetching the same file"))
        with suppress(OSError):
            make_folder(downloads)
        writable = locked and os.access(downloads, os.W_OK)
        keep_in = downloads if writable else stack.enter_context(scratch_folder(destination.parent))
        try:
            file, sha256 = _obtain(source, slot, keep_in, mirrors)
        except KilnError as error:
            if needs_pin and source.sha256:
                raise KilnError(
                    f"{error}\nIts sha256 was pinned in {lock_file}. If the file was meant to change, delete that line."
                ) from None
            raise
        if needs_pin and not source.sha256:
            pins.pin(lock_file, source.urls, sha256)
            log.info("Pinned %s in %s. Commit that file.", public_url(source.urls[0]), lock_file.name)
        _deliver(file, source.member, destination)


def _names(source: SourceFile) -> list[str]:
    return list(dict.fromkeys(filter(None, [source.name, *map(file_name, source.urls)])))


def _places(source: SourceFile, mirrors: list[str]) -> Iterator[str | Path]:
    digests = [digest.lower() for digest in (source.sha256, source.md5) if digest]
    for mirror in mirrors:
        for name in digests + _names(source):
            if "://" in mirror:
                base, _, query = mirror.partition("?")
                escaped = quote(name) if mirror.startswith(("http://", "https://")) else name
                yield f"{base.rstrip('/')}/{escaped}" + (f"?{query}" if query else "")
            else:
                yield Path(mirror).expanduser() / name
    yield from source.urls


def _obtain(source: SourceFile, slot: Path, keep_in: Path, mirrors: list[str]) -> tuple[Path, str]:
    """The checked file and its SHA-256: from its slot, or else from the first place that has it."""
    failures = []
    if slot.is_file():
        try:
            sha256 = _verify(slot, source)
            mark_used(slot)
            already_kept = slot.name == sha256 or slot.is_symlink() or keep_in != slot.parent
            return (slot if already_kept else _keep(slot, sha256, source, slot)), sha256
        except (DownloadError, PermissionError) as error:
            log.warning("Dropping %s from the cache: %s", slot, error)
            failures.append(f"{slot}: {error}")
            with suppress(OSError):
                slot.unlink()
    partial = keep_in / f"{slot.name}.partial"
    for place in _places(source, mirrors):
        shown = str(place) if isinstance(place, Path) else public_url(place)
        try:
            with explaining_full_disk(partial):
                sha256 = _take(place, partial, source)
            share(partial)
            return _keep(partial, sha256, source, slot), sha256
        except DownloadError as error:
            failures.append(f"{shown}: {error}")
    raise KilnError(_by_hand(source, slot, failures))


def _take(place: str | Path, partial: Path, source: SourceFile) -> str:
    """Fill `partial` from one place. Only an interruption leaves it behind, for the next run to resume."""
    if isinstance(place, Path) and not (os.path.isfile(place) and os.access(place, os.R_OK)):
        raise DownloadError("there is no such file")
    if not (source.sha256 or source.md5) or not os.access(partial, os.W_OK):
        partial.unlink(missing_ok=True)  # With no checksum, nothing would show a bad join.
    resumed = partial.exists()
    try:
        if isinstance(place, Path):
            clone(place, partial)
            return _verify(partial, source)
        log.info("Fetching %s", public_url(place))
        download(place, partial)
        if resumed:
            with suppress(DownloadError):
                return _verify(partial, source)
            partial.unlink()
            download(place, partial)
        return _verify(partial, source)
    except Exception:
        partial.unlink(missing_ok=True)
        raise


def _keep(file: Path, sha256: str, source: SourceFile, slot: Path) -> Path:
    kept = file.replace(file.with_name(sha256))
    if source.md5 and not source.sha256:
        alias = kept.with_name(slot.name)
        alias.unlink(missing_ok=True)
        alias.symlink_to(sha256)
    return kept


def _by_hand(source: SourceFile, slot: Path, failures: list[str]) -> str:
    names = _names(source)
    what = "the whole archive" if source.member else "the file"
    mirror_name = next(iter(names), source.sha256 or source.md5)
    return "\n".join(
        [
            f"could not get {names[0] if names else what}.",
            *(f"  {failure}" for failure in failures),
            f"Get {what} some other way, save it under exactly this name, and run again:",
            f"  {slot}",
            *([f"Or put it, as {mirror_name}, in a folder that EDGEKILN_MIRROR names."] if mirror_name else []),
        ]
    )

"""The lock file, which holds the digest that each URL with no checksum had when it was first used."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.store.atomic import staged_file
from edgekiln.store.sharing import exclusively
from edgekiln.store.urls import pin_key

FORMAT_VERSION = 1


def _read(lock_file: Path) -> dict[str, str]:
    try:
        content = json.loads(lock_file.read_bytes())
        if content["format_version"] != FORMAT_VERSION:
            raise KilnError(
                f"{lock_file} has format version {content['format_version']}, but this edgekiln reads "
                f"version {FORMAT_VERSION}. Upgrade edgekiln."
            )
        pins = dict(content["sha256"])
        if not all(re.fullmatch("[0-9a-f]{64}", digest) for digest in pins.values()):
            raise ValueError("a digest is not 64 hexadecimal digits")
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError) as error:
        raise KilnError(
            f"{lock_file} is not a valid lock file ({type(error).__name__}: {error}).\n"
            "Restore it from version control, or delete it to pin every URL afresh."
        ) from None
    return pins


def pinned(lock_file: Path, urls: Iterable[str]) -> str | None:
    """The digest of the first of these URLs that has one. They are all addresses of one file."""
    pins = _read(lock_file)
    return next((pins[key] for key in map(pin_key, urls) if key in pins), None)


def pin(lock_file: Path, urls: Iterable[str], sha256: str) -> None:
    """Record a digest. An earlier pin always stands."""
    guard = lock_file.parent / ".snakemake" / f"{lock_file.name}.guard"  # In a folder that projects already ignore.
    try:
        with exclusively(guard, f"writing {lock_file.name}"), staged_file(lock_file) as staged:
            pins = {pin_key(url): sha256 for url in urls} | _read(lock_file)
            content = {"format_version": FORMAT_VERSION, "sha256": pins}
            staged.write_text(json.dumps(content, indent=2, sort_keys=True) + "\n")
    except OSError as error:
        raise KilnError(
            f"Could not write {lock_file}: {error.strerror}.\n"
            f"Make its folder writable, or give the source `sha256: {sha256}` in the config."
        ) from None

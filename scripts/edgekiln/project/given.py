"""A file or folder that is named on the command line, by a path or a URL."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import urlsplit

from edgekiln.config import machine
from edgekiln.config.fields import not_found
from edgekiln.errors import KilnError
from edgekiln.plan.project import LOCK_FILE
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.store import sources as store
from edgekiln.store.urls import file_name, public_url

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GivenFile:
    option: str  # what messages call the argument
    path: Path = Path()  # where it can be read; for a URL, only once it is fetched
    url: str | None = None
    sha256: str | None = None
    called: str | None = None  # for a copy: what messages call the original

    @classmethod
    def parse(cls, text: str, option: str) -> Self:
        if "://" in text:
            if "@" in urlsplit(text).netloc:
                log.warning("%s: the URL's user and password go into config.yaml. Mind who can read it.", option)
            return cls(option, url=text)
        path = os.path.abspath(os.path.expanduser(text))
        if not text or not os.path.exists(path):
            raise KilnError(f"{option}: {not_found(path) if text else 'the path is empty.'}")
        return cls(option, Path(path))

    @property
    def shown(self) -> str:
        if self.url:
            return file_name(self.url) or public_url(self.url)
        return self.called or os.path.relpath(self.path)

    def fetched(self, scratch: Path) -> Self:
        """A URL gains its checksum. The cache keeps the file, so the build does not fetch it again."""
        if not self.url:
            return self
        log.info("Fetching %s", public_url(self.url))
        store.log.setLevel(logging.WARNING)  # it would speak of a lock file, and this one is thrown away
        suffix = PurePosixPath(file_name(self.url) or "").suffix
        file = scratch / (self.option.strip("-").lower() + suffix * suffix[1:].isalnum())
        places: dict[str, Any] = {"cache": machine.cache(), "mirrors": machine.mirrors()}
        source = store.SourceFile(urls=(self.url,))
        store.fetch(source, file, lock_file=scratch / LOCK_FILE, label=self.option, **places)
        return replace(self, path=file, sha256=file_digest(file))

    def entry(self, folder: Path | None) -> str | dict[str, str]:
        """How a config in this folder names it. With no folder, a path is absolute."""
        if self.url:
            return {"url": self.url} | ({"sha256": self.sha256} if self.sha256 else {})
        text = os.path.relpath(self.path, folder) if folder else str(self.path)
        return f"./{text}" if text.startswith("~") else text

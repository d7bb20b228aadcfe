"""One URL to one file, with retries, resume and progress. The caller checks the bytes."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from edgekiln.runtime.redaction import ENCODE_IT, is_misread, may_hide_password
from edgekiln.store import urls
from edgekiln.store.atomic import NO_ROOM

log = logging.getLogger(__name__)

BACK_OFF = (1.0, 2.0, 4.0)  # Seconds before each retry. An attempt that gets further than any before starts it anew.
TIMEOUT = (15, 60)  # Seconds to connect, and of silence.
LONGEST_WAIT = 300.0  # Seconds, whatever a Retry-After header says.
PROGRESS_SECONDS = 5.0
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class DownloadError(Exception):
    """Why one address gave no file, in words that hold no credential."""


class _PassingError(DownloadError):
    """Worth another try."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait  # seconds that the server asked for


def download(url: str, file: Path) -> None:
    """Complete `file`, going on from the bytes that it already has if the server allows."""
    if is_misread(url):
        raise DownloadError(f"it has no host and port where they belong. {ENCODE_IT}")
    try:
        if url.lower().startswith(("http://", "https://")):
            with requests.Session() as session:
                _Transfer(session, url, file).run()
        else:
            _copy_with_fsspec(url, file)
    except DownloadError as error:
        raise DownloadError(f"{error}. {ENCODE_IT}") if may_hide_password(url) else error from None


def _copy_with_fsspec(url: str, file: Path) -> None:
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(url)
        with filesystem.open(path, "rb") as remote, file.open("wb") as local:
            shutil.copyfileobj(remote, local, 1 << 20)
    except FileNotFoundError:
        raise DownloadError("there is no such file") from None
    except (ImportError, ValueError):
        raise DownloadError("no installed package reads this kind of URL") from None
    except Exception as error:  # Each back end has its own exceptions, whose text may repeat the URL.
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise
        raise DownloadError(f"it could not be read ({type(error).__name__})") from None


def _explain(error: requests.RequestException) -> DownloadError:
    """Our own words, because those of requests repeat the URL's query."""
    if isinstance(error, requests.exceptions.SSLError):
        return DownloadError("the TLS connection failed (REQUESTS_CA_BUNDLE names a site's own certificates)")
    if isinstance(error, requests.exceptions.ProxyError):
        return _PassingError("the proxy could not be reached, or refused")
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return _PassingError("the body was cut off")
    if isinstance(error, requests.Timeout):
        return _PassingError("the server did not answer in time")
    if isinstance(error, requests.ConnectionError):
        return _PassingError("the server could not be reached, or the connection was lost")
    return DownloadError(f"the request failed ({type(error).__name__})")


class _Transfer:
    def __init__(self, session: requests.Session, url: str, file: Path) -> None:
        self.session, self.url, self.file = session, url, file
        self.version: str | None = None  # So that two halves of different files are never joined.

    def _size(self) -> int:
        return self.file.stat().st_size if self.file.exists() else 0

    def run(self) -> None:
        failures, furthest = 0, self._size()
        while True:
            try:
                return self._attempt()
            except _PassingError as error:
                if self._size() > furthest:
                    failures, furthest = 0, self._size()
                if failures == len(BACK_OFF):
                    raise
                wait = max(BACK_OFF[failures], min(error.wait, LONGEST_WAIT))
                log.info("%s: %s. Trying again in %g s", urls.public_url(self.url), error, wait)
                time.sleep(wait)
                failures += 1

    def _attempt(self) -> None:
        try:
            with self._request() as response:
                self._check(response)
                try:
                    self._save(response)
                except requests.exceptions.SSLError:  # the certificate was accepted, so this is a lost connection
                    raise _PassingError("the body was cut off") from None
        except requests.RequestException as error:
            raise _explain(error) from None

    def _request(self) -> requests.Response:
        headers = {"Accept-Encoding": "identity"}
        if self._size():
            headers["Range"] = f"bytes={self._size()}-"
            if self.version:
                headers["If-Range"] = self.version
        response = self.session.get(urls.direct_url(self.url), headers=headers, stream=True, timeout=TIMEOUT)
        if urls.is_drive(self.url) and response.ok and "Content-Disposition" not in response.headers:
            confirmed = urls.confirmation_url(response.url, response.text)
            if confirmed is None:
                raise DownloadError("Google Drive sent a page, not the file: it is private, deleted or over its quota")
            response = self.session.get(confirmed, headers=headers, stream=True, timeout=TIMEOUT)
        return response

    def _check(self, response: requests.Response) -> None:
        status = response.status_code
        in_place = response.headers.get("Content-Range", "").startswith(f"bytes {self._size()}-")
        if status == 416 or (status == 206 and not in_place):
            self.file.unlink(missing_ok=True)
            raise _PassingError("the server could not resume")
        if status in PASSING_STATUSES:
            wait = 0.0
            with suppress(InvalidHeader):
                wait = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
            raise _PassingError(f"HTTP {status}", wait)
        if status not in (200, 206):
            raise DownloadError(f"HTTP {status}")

    def _save(self, response: requests.Response) -> None:
        tag = response.headers.get("ETag", "")
        self.version = tag if tag.startswith('"') else response.headers.get("Last-Modified")
        # Some servers label a .tar.gz as gzip-encoded. Published checksums are of the bytes as sent.
        response.raw.headers.pop("Content-Encoding", None)
        with self.file.open("ab" if response.status_code == 206 else "wb") as file:
            length = response.headers.get("Content-Length", "")
            total = f" of {(file.tell() + int(length)) / 1e6:.0f}" if length.isdigit() else ""
            reported = time.monotonic()
            for chunk in response.iter_content(1 << 16):
                file.write(chunk)
                if time.monotonic() - reported >= PROGRESS_SECONDS:
                    log.info("%s: %.0f%s MB", urls.public_url(self.url), file.tell() / 1e6, total)
                    reported = time.monotonic()
        whole = response.headers.get("Content-Range", "").rpartition("/")[2]
        if whole.isdigit() and self._size() < int(whole):
            raise _PassingError("the body was cut off")

"""What a URL may show of itself, and what Google Drive's links mean."""

import hashlib
import re
from html.parser import HTMLParser
from urllib.parse import parse_qsl, unquote, urlencode, urljoin, urlsplit

from edgekiln.runtime.redaction import is_misread, redacted

DRIVE_HOSTS = ("drive.google.com", "docs.google.com", "drive.usercontent.google.com")
DRIVE_DOWNLOAD = "https://drive.google.com/uc"
# Parameters that change each time that a link is signed, though the file does not.
SIGNING = re.compile(r"x-amz-.*|x-goog-.*|.*token|.*signature|sig|expires|awsaccesskeyid|policy|key-pair-id|s[etpv]")


def _drive_query(url: str) -> dict[str, str] | None:
    if urlsplit(redacted(url)).hostname not in DRIVE_HOSTS:
        return None
    parts = urlsplit(url)
    query = {key: value for key, value in parse_qsl(parts.query) if key in ("id", "resourcekey")}
    if shared := re.search(r"/file/(?:u/\d+/)?d/([\w-]+)", parts.path):
        query["id"] = shared[1]
    return query if "id" in query else None


def is_drive(url: str) -> bool:
    return _drive_query(url) is not None


def direct_url(url: str) -> str:
    """The address of the bytes. A Drive share link is the address of a page about them."""
    query = _drive_query(url)
    return f"{DRIVE_DOWNLOAD}?{urlencode(query | {'export': 'download'})}" if query else url


def public_url(url: str) -> str:
    """The URL with no user, password or query, any of which may be a credential."""
    if query := _drive_query(url):
        return f"https://drive.google.com/uc?id={query['id']}"
    return redacted(url)


def pin_key(url: str) -> str:
    """A name for the file behind a URL that holds no credential, and still tells `?file=a` from `?file=b`."""
    if is_misread(url):
        return redacted(url)
    fields = parse_qsl(url.partition("#")[0].partition("?")[2], keep_blank_values=True)
    lasting = sorted(field for field in fields if not SIGNING.fullmatch(field[0].lower()))
    if is_drive(url):
        return public_url(url)
    # Lock files hold these keys. An @ in the path stays, since it was a part of an address that worked.
    address = re.split(r"[?#]", re.sub(r"(?<=://)[^/?]*@", "", url))[0]
    if not lasting:
        return address
    return f"{address}#query-{hashlib.sha256(urlencode(lasting).encode()).hexdigest()[:12]}"


def file_name(url: str) -> str | None:
    name = unquote(urlsplit(redacted(url)).path).rpartition("/")[2]
    return None if is_drive(url) or name in ("", ".", "..") else name


class _ConfirmationPage(HTMLParser):
    """Drive will not scan a large file for viruses, and asks first: with a form today, with a link before that."""

    def __init__(self) -> None:
        super().__init__()
        self.address: str | None = None
        self.fields: dict[str, str] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {key: value or "" for key, value in attrs}
        if tag == "form" and values.get("id") == "download-form":
            self.address = values.get("action")
        elif tag == "a" and values.get("id") == "uc-download-link":
            self.address = values.get("href")
        elif tag == "input" and values.get("type") == "hidden" and "name" in values:
            self.fields[values["name"]] = values.get("value", "")


def confirmation_url(page_url: str, html: str) -> str | None:
    """Where Drive's "Download anyway" leads, or None if the page is a refusal."""
    page = _ConfirmationPage()
    page.feed(html)
    if not page.address:
        return None
    parts = urlsplit(urljoin(page_url, page.address))
    return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | page.fields)).geturl()

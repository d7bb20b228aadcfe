"""What may be shown of a URL. Its user, password and query may each be a credential, however they are written."""

import re

ENCODE_IT = "If it has a password with / ? or # in it, write those as %2F, %3F and %23"


def redacted(url: str) -> str:
    """Return the URL with no user, password or query."""
    scheme, mark, rest = url.partition("://")
    if not mark:
        return re.split(r"[?#]", url)[0]
    if may_hide_password(url) and re.search(r"[?#].*@", rest):
        return f"{scheme}://..."  # the text after the @ is the host, or else a part of the query
    rest = rest.rpartition("@")[2] if may_hide_password(url) else re.sub(r"^[^/?#]*@", "", rest)
    return f"{scheme}://{re.split(r'[?#]', rest)[0]}"


def may_hide_password(url: str) -> bool:
    """Return whether an @ that seems to lie in the path or the query could be the end of a password or token."""
    authority, *rest = re.split(r"[/?#]", url.partition("://")[2], maxsplit=1)
    is_plain_host = re.fullmatch(r"|localhost|[\w-]+(\.[\w-]+)+", authority)
    return "@" in "".join(rest) and not is_plain_host


def is_misread(url: str) -> bool:
    """Return whether a URL's host and port are surely the user and a part of the password."""
    host = re.split(r"[/?#]", url.partition("://")[2])[0].rpartition("@")[2]
    return may_hide_password(url) and not re.fullmatch(r"(\[[^]]*\]|[^:\[\]]*)(:\d+)?", host)

import gzip
import hashlib
import json
import logging
import random
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from edgekiln.errors import KilnError
from edgekiln.store import download, urls
from edgekiln.store.sources import SourceFile, fetch
from tests.support.http_server import file, status
from tests.support.processes import wait_until

DATA = random.Random(0).randbytes(500_000)
SHA256, MD5 = hashlib.sha256(DATA).hexdigest(), hashlib.md5(DATA).hexdigest()
PAGE = b"\n<!DOCTYPE html><html>Please sign in</html>"
CHECKSUMS = pytest.mark.parametrize("checksum", [{"sha256": SHA256}, {"md5": MD5.upper()}, {}], ids=str)


@pytest.fixture
def get(tmp_path):
    def get(*addresses, mirrors=(), cache="cache", to="out", **fields):
        options = {"cache": tmp_path / cache, "mirrors": list(mirrors), "lock_file": tmp_path / "edgekiln.lock"}
        fetch(SourceFile(urls=addresses, **fields), tmp_path / to, label="models.m.weights", **options)
        return (tmp_path / to).read_bytes()

    return get


def files_with_content(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size and "locks" not in path.parts]


@CHECKSUMS
def test_a_download_is_kept_and_verified_on_use(checksum, server, get, tmp_path):
    url = server.add("/w", DATA)
    assert get(url, **checksum) == DATA
    (tmp_path / "out").write_bytes(b"a step scribbles on its copy")
    assert get(url, **checksum) == DATA
    assert len(server.requests) == 1
    (tmp_path / "cache/downloads" / SHA256).write_bytes(DATA[:-1])
    assert get(url, **checksum) == DATA
    server.stop()
    assert get(url, **checksum) == DATA


def test_retries_and_then_the_next_url(server, get):
    assert get(server.url + "/gone", server.add("/w", status(503), status(429), DATA), sha256=SHA256) == DATA
    assert [path for path, _ in server.requests] == ["/gone", "/w", "/w", "/w"]


def test_resume_goes_on_while_it_makes_progress(server, get, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(download, "PROGRESS_SECONDS", 0)
    assert get(server.add("/w", file(DATA, cut_after=1 << 16))) == DATA
    assert [headers.get("Range") for _, headers in server.requests] == [None] + [
        f"bytes={start}-" for start in range(1 << 16, len(DATA), 1 << 16)
    ]
    assert "/w: 0 of 0 MB" in caplog.text


@pytest.mark.parametrize(("first", "ranges"), [(DATA, False), (DATA[::-1], True)], ids=["no ranges", "file changed"])
def test_halves_that_may_not_fit_are_not_joined(first, ranges, server, get):
    assert get(server.add("/w", file(first, cut_after=200_000), file(DATA, ranges=ranges))) == DATA


def test_a_killed_download_is_resumed(server, get, tmp_path, python):
    url = server.add("/w", lambda request: (file(DATA, cut_after=300_000)(request), time.sleep(60)), DATA)
    build = python(
        "from edgekiln.store.sources import *\n"
        f"fetch({SourceFile(urls=(url,), sha256=SHA256)!r}, {tmp_path / 'out'!r}, "
        f"cache={tmp_path / 'cache'!r}, mirrors=[], lock_file={tmp_path / 'lock'!r}, label='w')"
    )
    wait_until(lambda: files_with_content(tmp_path))
    build.kill()
    assert get(url, sha256=SHA256) == DATA
    assert "Range" in server.requests[-1][1]


@pytest.mark.parametrize("leftover", [b"junk", DATA + b"junk"], ids=["short", "long"])
def test_a_bad_leftover_is_not_held_against_the_server(leftover, server, get, tmp_path):
    (tmp_path / "cache/downloads").mkdir(parents=True)
    (tmp_path / f"cache/downloads/{SHA256}.partial").write_bytes(leftover)
    assert get(server.add("/w", DATA), sha256=SHA256) == DATA


def test_a_gzip_label_does_not_change_the_bytes(server, get):
    packed = gzip.compress(DATA)
    assert get(server.add("/w.gz", file(packed, headers={"Content-Encoding": "gzip"}))) == packed


@CHECKSUMS
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (PAGE, "HTML page"),
        (b"", "empty"),
        (file(DATA, cut_after=99_999, ranges=False), "cut off"),
        (status(403), "403"),
    ],
)
def test_a_failure_leaves_nothing_and_its_advice_works(checksum, answer, cause, server, get, tmp_path):
    url = server.add("/w", answer)
    with pytest.raises(KilnError, match=rf"(?s)models\.m\.weights: .*{cause}") as failure:
        get(url, **checksum)
    assert not files_with_content(tmp_path)
    Path(str(failure.value).split("run again:\n")[1].splitlines()[0].strip()).write_bytes(DATA)
    assert get(url, **checksum) == DATA
    assert get(url, **checksum) == DATA


@pytest.mark.parametrize(("kind", "digest"), [("sha256", SHA256), ("md5", MD5)])
def test_a_wrong_checksum_gives_both_digests(kind, digest, server, get, tmp_path):
    with pytest.raises(KilnError, match=f"500,000 bytes have {kind} {digest}, but {'0' * len(digest)} is expected"):
        get(server.add("/w", DATA), **{kind: "0" * len(digest)})
    assert not files_with_content(tmp_path)


def test_a_stopped_server_and_a_full_disk_are_named(server, get, tmp_path, full_disk):
    url = server.add("/w", DATA)
    with full_disk(), pytest.raises(KilnError, match="disk is full"):
        get(url)
    server.stop()
    with pytest.raises(KilnError, match="could not be reached"):
        get(url)
    assert not files_with_content(tmp_path)


def test_an_unusable_cache_does_not_stop_a_download(server, get, tmp_path):
    (tmp_path / "cache").touch()
    assert get(server.add("/w", DATA), sha256=SHA256) == DATA


def test_a_pin_is_enforced_until_it_is_deleted(server, get, tmp_path):
    url = server.add("/w", DATA, b"retrained")
    get(url)
    assert json.loads((tmp_path / "edgekiln.lock").read_text()) == {"format_version": 1, "sha256": {url: SHA256}}
    with pytest.raises(KilnError, match=r"pinned in .*edgekiln\.lock"):
        get(url, cache="other")
    (tmp_path / "edgekiln.lock").unlink()
    assert get(url) == b"retrained"


@pytest.mark.parametrize(
    ("text", "message"), [("<<<<<<<", "not a valid"), ("[]", "not a valid"), ('{"format_version": 2}', "Upgrade")]
)
def test_an_unreadable_lock_file(text, message, server, get, tmp_path):
    (tmp_path / "edgekiln.lock").write_text(text)
    with pytest.raises(KilnError, match=message):
        get(server.add("/w", DATA))


def test_parallel_jobs_download_once_and_lose_no_pin(server, get, tmp_path):
    addresses = [server.add(f"/{number}", DATA + bytes([number])) for number in range(6)]
    with ThreadPoolExecutor(12) as pool:
        ends = list(pool.map(lambda job: get(addresses[job % 6], to=f"out{job}")[-1], range(12)))
    assert ends == [*range(6)] * 2
    assert len(server.requests) == 6
    assert list(json.loads((tmp_path / "edgekiln.lock").read_text())["sha256"]) == addresses


def test_credentials_are_sent_but_never_shown(server, get, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    url = server.add("/w", DATA, b"other").replace("://", "://me:secret@")
    assert get(url + "?file=a&token=secret1") == DATA
    assert get(url + "?file=a&token=secret2") == DATA
    assert get(url + "?file=b&key=secret") == b"other"
    assert server.requests[0][1]["Authorization"].startswith("Basic ")
    server.stop()
    with pytest.raises(KilnError) as failure:
        get(url + "?key=secret", mirrors=[url + "?key=secret"])
    assert "secret" not in str(failure.value) + caplog.text + (tmp_path / "edgekiln.lock").read_text()


@pytest.mark.parametrize("name", [SHA256, "a b.weights", "given"])
@pytest.mark.parametrize("kind", ["folder", "http", "file"])
def test_mirrors_come_first(name, kind, server, get, tmp_path):
    for folder, content in (("stale", b"old"), ("mirror", DATA)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).write_bytes(content)
        server.add(f"/{folder}/{name}", content)
    base = {"folder": tmp_path, "http": server.url, "file": f"file://{tmp_path}"}[kind]
    url = server.url + "/origin/a%20b.weights"
    assert get(url, sha256=SHA256, name="given", mirrors=[f"{base}/stale", f"{base}/mirror/"]) == DATA
    assert not any("origin" in path for path, _ in server.requests)


@pytest.mark.parametrize("link", ["/file/d/ID-1/view?usp=sharing", "/open?id=ID-1", "/uc?export=download&id=ID-1"])
@pytest.mark.parametrize(
    "page",
    [
        '<form id="download-form" action="/download"><input type="hidden" name="id" value="ID-1">'
        '<input type="hidden" name="confirm" value="t"></form>',
        '<a id="uc-download-link" href="/download?confirm=t&amp;id=ID-1">Download anyway</a>',
    ],
    ids=["form", "link"],
)
def test_drive_confirmation(link, page, server, get, monkeypatch):
    def confirmed(request):
        if parse_qs(urlsplit(request.path).query) != {"id": ["ID-1"], "confirm": ["t"]}:
            return request.reply(400)
        sent = file(DATA, cut_after=300_000, headers={"Content-Disposition": "attachment"})
        return sent(request) if request.headers["Cookie"] == "warned=1" else request.reply(403)

    monkeypatch.setattr(urls, "DRIVE_HOSTS", ("127.0.0.1",))
    monkeypatch.setattr(urls, "DRIVE_DOWNLOAD", server.url + "/uc")
    server.add("/uc", PAGE, file(page.encode(), ranges=False, headers={"Set-Cookie": "warned=1"}))
    server.add("/download", confirmed)
    with pytest.raises(KilnError, match="private, deleted or over its quota"):
        get(server.url + link)
    assert get(server.url + link) == DATA
    assert server.requests[0][0] == "/uc?id=ID-1&export=download"


def test_local_files_and_members(server, get, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("top/w", DATA)
    packed = (tmp_path / "a.zip").read_bytes()
    assert get(path="a.zip") == packed
    assert get(server.add("/a.zip", packed), member="top/w", sha256=hashlib.sha256(packed).hexdigest()) == DATA
    for fields, message in [
        ({"path": "a.zip", "member": "w"}, "Did you mean 'top/w'"),
        ({"path": "a.zip", "sha256": SHA256}, "update the checksum"),
        ({"path": "b.zip"}, "does not exist"),
        ({"path": "."}, "is not a file"),
        ({"sha256": "../x"}, "not a valid sha256"),
    ]:
        with pytest.raises(KilnError, match=message):
            get(**fields)


def test_a_server_that_asks_for_a_wait_gets_it(server, get, monkeypatch):
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    busy = [status(429, {"Retry-After": text}) for text in ("42", "86400", "soon")]
    assert get(server.add("/w", *busy, DATA)) == DATA
    assert waits == [42, download.LONGEST_WAIT, 0]

import hashlib
import json

import fsspec
import pytest

from edgekiln.errors import KilnError
from edgekiln.store.publish import publish, read_latest
from tests.support.s3 import s3_server


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield "s3://builds"


@pytest.fixture(params=["folder", "memory", "s3"])
def base(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "pub lished")
    return f"{request.getfixturevalue('s3') if request.param == 's3' else 'memory:/'}/{tmp_path.name}"


@pytest.fixture
def build(base, tmp_path):
    def build(content, note, report="report.html"):
        (tmp_path / "t.tar.gz").write_bytes(content)
        (tmp_path / "report.html").write_text(note)
        return publish(tmp_path / "t.tar.gz", base, "t", side_files=[tmp_path / report], summary={"note": note})

    return build


def read(url):
    with fsspec.open(url) as file:
        return file.read()


def write(url, content):
    with fsspec.open(url, "wb") as file:
        file.write(content)


def test_latest_moves_and_versions_stay(base, build):
    assert read_latest(base, "t") is None
    first = build(b"one", "first")
    assert first.version == hashlib.sha256(b"one").hexdigest()[:16]
    second = build(b"two", "second")
    assert read_latest(base, "t") == second
    assert (read(first.url), read(second.url), second.summary) == (b"one", b"two", {"note": "second"})
    assert build(b"one", "again") == first == read_latest(base, "t")
    assert read(f"{base}/t/{first.version}/report.html") == b"first"


def test_a_failure_leaves_latest_alone_and_the_next_run_completes(base, build):
    first = build(b"one", "first")
    with pytest.raises(KilnError, match="Could not publish"):
        build(b"two", "second", report="missing.html")
    assert read_latest(base, "t") == first
    assert build(b"two", "second") == read_latest(base, "t") != first


def test_damage_is_reported_and_not_overwritten(base, build):
    first = build(b"one", "first")
    write(first.url, b"eno")
    with pytest.raises(KilnError, match="no longer matches"):
        build(b"one", "first")
    assert read(first.url) == b"eno"
    for content, message in ((b"{", "damaged"), (json.dumps({"format_version": 2}).encode(), "Upgrade")):
        write(f"{base}/t/latest.json", content)
        with pytest.raises(KilnError, match=message):
            read_latest(base, "t")


def test_a_missing_bucket_is_not_made(s3, tmp_path):
    (tmp_path / "t.tar.gz").write_text("one")
    with pytest.raises(KilnError, match="Could not publish to s3://misspelt"):
        publish(tmp_path / "t.tar.gz", "s3://misspelt/x", "t", summary={})


def test_an_unknown_protocol_shows_no_credentials():
    with pytest.raises(KilnError, match="Could not read nothing://place") as failure:
        read_latest("nothing://me:secret@place/x", "t")
    assert "secret" not in str(failure.value)

import io
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
from contextlib import suppress

import pytest

from edgekiln.errors import KilnError
from edgekiln.store import archives
from edgekiln.store.archives import is_archive, open_archive
from edgekiln.store.pack import pack

FILES = {"a.txt": b"one", "sub/é b.bin": random.Random(0).randbytes(3000), "sub/" + "long" * 40: b""}
KINDS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"]


def extract(path, folder):
    with open_archive(path) as archive:
        archive.extract(folder)


def make(path, kind, members):
    """Members are (name, bytes), or (name, (tar type, link target))."""
    if kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members:
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:" + kind[4:]) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (info.type, info.linkname), content = content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", KINDS)
def test_reading_and_extracting(kind, tmp_path):
    path = make(tmp_path / "no-suffix", kind, [("./" + name, content) for name, content in FILES.items()])
    with open_archive(path) as archive:
        assert archive.names() == sorted(FILES)
        assert {name: archive.read(name) for name in reversed(FILES)} == FILES
    extract(path, tmp_path / "out")
    assert tree(tmp_path / "out") == FILES
    assert is_archive(path) and not is_archive(tmp_path / "out/a.txt") and not is_archive(tmp_path)
    with pytest.raises(KilnError, match="not an empty folder"):
        extract(path, tmp_path / "out")


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        ("zip", [("../escaped", b"x")]),
        ("zip", [("a\\..\\..\\escaped", b"x")]),
        ("tar", [("a/../../../escaped", b"x")]),
        ("tar", [("{outside}/escaped", b"x")]),
        ("tar", [("link", (tarfile.SYMTYPE, "../..")), ("link/escaped", b"x")]),
        ("tar", [("link", (tarfile.LNKTYPE, "../../archive"))]),
        ("tar", [("pipe", (tarfile.FIFOTYPE, ""))]),
        ("tar", [("a", b"x"), ("./a", b"y")]),
        ("tar", [("a", b"x"), ("a/b", b"y")]),
        ("tar", [("n" * 300, b"x")]),
    ],
)
def test_an_unsafe_archive_writes_nothing(kind, members, tmp_path):
    path = make(tmp_path / "archive", kind, [(name.format(outside=tmp_path), content) for name, content in members])
    with pytest.raises(KilnError):
        extract(path, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_a_result_or_a_clear_error(kind, tmp_path):
    path = make(tmp_path / "archive", kind, FILES.items())
    whole, chance = path.read_bytes(), random.Random(kind)
    for cut in (0, 100, 512, 1024, 2048):
        path.write_bytes(whole[:cut])
        with pytest.raises(KilnError, match="cut short"):
            extract(path, tmp_path / "out")
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(-400, 400)] = chance.randrange(256)
        path.write_bytes(damaged)
        with suppress(KilnError), open_archive(path) as archive:
            assert all(isinstance(archive.read(name), bytes) for name in archive.names())


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize(("limit", "value"), [("FREE_BYTES", 1000), ("MAX_MEMBERS", 1), ("MAX_READ_BYTES", 1000)])
def test_limits(kind, limit, value, tmp_path, monkeypatch):
    path = make(tmp_path / "archive", kind, [("a", bytes(2_000_000)), ("b", b"")])
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(KilnError, match="the limit of"), open_archive(path) as archive:
        archive.read("a")


def test_pack_is_canonical_and_gnu_tar_reads_it(tmp_path):
    for name, order, plain, executable in (("one", 1, 0o600, 0o700), ("two", -1, 0o666, 0o777)):
        for file in list(FILES)[::order]:
            path = tmp_path / name / file
            path.parent.mkdir(executable, parents=True, exist_ok=True)
            path.write_bytes(FILES[file])
            path.chmod(executable if file == "a.txt" else plain)
            os.utime(path, (plain, plain))
        pack(tmp_path / name, tmp_path / f"{name}.tar.gz", "top")
    packed = (tmp_path / "one.tar.gz").read_bytes()
    assert packed == (tmp_path / "two.tar.gz").read_bytes()
    assert packed[3:8] == bytes(5)  # No name, and no time.
    with tarfile.open(tmp_path / "one.tar.gz") as archive:
        assert archive.getnames() == sorted(["top", "top/sub", *(f"top/{name}" for name in FILES)])
        assert [info.mode for info in archive] == [0o755, 0o755, 0o755, 0o644, 0o644]
        assert {(info.uid, info.gid, info.uname, info.gname) for info in archive} == {(0, 0, "", "")}
    assert subprocess.check_output(["tar", "-xzf", "one.tar.gz"], cwd=tmp_path, stderr=subprocess.STDOUT) == b""
    assert tree(tmp_path / "top") == FILES
    shutil.rmtree(tmp_path / "top")
    extract(tmp_path / "one.tar.gz", tmp_path / "again")
    pack(tmp_path / "again/top", tmp_path / "again.tar.gz", "top")
    assert (tmp_path / "again.tar.gz").read_bytes() == packed


def test_pack_refuses_links(tmp_path):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit/link").symlink_to("elsewhere")
    with pytest.raises(KilnError, match="is a link"):
        pack(tmp_path / "kit", tmp_path / "kit.tar.gz", "top")
    assert [path.name for path in tmp_path.iterdir()] == ["kit"]

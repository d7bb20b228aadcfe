import hashlib
import os
import time
from datetime import timedelta

import pytest

from edgekiln.store import memo
from edgekiln.store.cache import StepCache
from edgekiln.store.sharing import exclusively
from edgekiln.store.sources import download_lock
from edgekiln.store.upkeep import entries, prune, total_size

WEIGHTS = bytes(range(256)) * 200


@pytest.fixture
def cache(tmp_path):
    return StepCache(tmp_path / "cache")


@pytest.fixture
def output(tmp_path):
    folder = tmp_path / "output"
    (folder / "sub/empty").mkdir(parents=True)
    (folder / "run").write_text("#!/bin/sh")
    (folder / "run").chmod(0o755)
    (folder / "sub/weights").write_bytes(WEIGHTS)
    (folder / "twin").write_bytes(WEIGHTS)
    return folder


def tree(folder):
    return {
        path.relative_to(folder): (path.is_file() and path.read_bytes(), path.stat().st_mode & 0o100)
        for path in folder.rglob("*")
    }


def test_a_hit_is_an_independent_copy(cache, output, tmp_path):
    assert not cache.restore("k", tmp_path / "into")
    cache.save("k", output, step="convert")
    cache.save("other", output, step="convert")
    assert len(list(cache.blobs.iterdir())) == 2
    for _ in range(2):
        assert cache.restore("k", tmp_path / "into")
        assert tree(tmp_path / "into") == tree(output)
        (tmp_path / "into/sub/weights").write_text("scribbled")


@pytest.mark.parametrize(
    ("victim", "damage"),
    [
        ("blob", lambda path: path.write_bytes(b"\1" + WEIGHTS[1:])),
        ("blob", lambda path: os.truncate(path, 100)),
        ("blob", os.unlink),
        ("list", lambda path: path.write_text(path.read_text().replace("twin", "twim"))),
        ("list", lambda path: os.truncate(path, 100)),
        ("list", lambda path: path.write_text("[]")),
    ],
)
def test_a_damaged_entry_is_dropped_and_can_be_saved_again(victim, damage, cache, output, tmp_path, caplog):
    cache.save("k", output, step="convert")
    damage(cache.blobs / hashlib.sha256(WEIGHTS).hexdigest() if victim == "blob" else cache.steps / "k.json")
    assert not cache.restore("k", tmp_path / "into")
    assert "Dropping cache entry" in caplog.text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "output"]
    assert entries(cache.root) == []
    cache.save("k", output, step="convert")
    assert cache.restore("k", tmp_path / "into")


def test_a_full_cache_is_a_warning(cache, output, full_disk, caplog):
    with full_disk():
        cache.save("k", output, step="convert")
    assert "disk is full" in caplog.text
    assert not [path for path in cache.root.rglob("*") if path.is_file()]


def test_a_cache_that_cannot_be_written_is_a_warning(cache, output, tmp_path, caplog):
    cache.root.touch()
    with cache.lock("k"):
        assert not cache.restore("k", tmp_path / "into")
        cache.save("k", output, step="convert")
    assert "was not saved" in caplog.text


def test_a_group_writable_cache_stays_so_under_any_umask(cache, output):
    cache.root.mkdir()
    cache.root.chmod(0o2770)
    before = os.umask(0o077)
    try:
        with cache.lock("k"):
            cache.save("k", output, step="convert")
            modes = {path: path.stat().st_mode for path in cache.root.rglob("*")}
    finally:
        os.umask(before)
    assert len(modes) > 6
    for path, mode in modes.items():
        wanted = 0o2070 if path.is_dir() else 0o060
        assert mode & wanted == wanted, path


def test_builds_compute_once_and_a_killed_holder_does_not_block(cache, output, tmp_path, python):
    start = f"import time; from edgekiln.store.cache import *; cache = StepCache({cache.root!r})\nwith cache.lock('k'):"
    holder = python(f"{start} print(flush=True); time.sleep(300)")
    holder.stdout.readline()
    builds = [
        python(
            f"{start}\n if not cache.restore('k', {tmp_path / str(number)!r}):\n"
            f"  print('computed'); time.sleep(0.5); cache.save('k', {output!r}, step='convert')"
        )
        for number in range(3)
    ]
    holder.kill()
    assert sorted(build.communicate(timeout=120)[0] for build in builds) == ["", "", "computed\n"]


def test_pruning_by_age_then_by_size(cache, output, tmp_path):
    cache.save("used", output, step="first")
    (output / "extra").write_bytes(bytes(1000))
    cache.save("old", output, step="second")
    download = cache.root / "downloads" / ("d" * 64)
    download.parent.mkdir()
    download.write_bytes(bytes(500))
    for days, path in ((9, cache.steps / "used.json"), (8, cache.steps / "old.json"), (2, download)):
        os.utime(path, (time.time() - days * 86400,) * 2)
    assert cache.restore("used", tmp_path / "into")
    assert [entry.name for entry in entries(cache.root)] == ["second", download.name, "first"]
    assert total_size(entries(cache.root)) == len(WEIGHTS) + 9 + 1000 + 500

    assert [entry.name for entry in prune(cache.root, older_than=timedelta(days=7))] == ["second"]
    assert [entry.name for entry in prune(cache.root, max_bytes=len(WEIGHTS) + 9)] == [download.name]
    assert cache.restore("used", tmp_path / "into")
    download.write_bytes(bytes(500))
    with exclusively(download_lock(download), "testing"):
        assert [entry.name for entry in prune(cache.root, max_bytes=0)] == ["first"]
    assert not list(cache.blobs.iterdir())


def test_a_large_file_is_hashed_again_only_after_a_change(tmp_path, monkeypatch):
    hashed, real = [], memo.file_digest
    monkeypatch.setattr(memo, "file_digest", lambda path: hashed.append(path) or real(path))
    path = tmp_path / "weights"
    for content in (bytes(1 << 20), b"\1" * (1 << 20)):
        path.write_bytes(content)
        os.utime(path, (1, 1))
        time.sleep(0.1 if path.stat().st_ctime_ns % 10**9 else 2.1)
        for _ in range(3):
            assert memo.remembered_sha256(path, cache=tmp_path) == hashlib.sha256(content).hexdigest()
    assert len(hashed) == 2
    (note,) = (tmp_path / "digests").iterdir()
    note.write_text("0" * 64 + note.read_text()[64:])
    assert memo.remembered_sha256(path, cache=tmp_path) == hashlib.sha256(content).hexdigest()

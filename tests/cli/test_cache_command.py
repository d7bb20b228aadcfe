import os
import time

import pytest

from edgekiln.store.cache import StepCache
from tests.support.command import edgekiln


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    root = tmp_path / "cache"
    monkeypatch.setenv("EDGEKILN_CACHE", str(root))
    for number, name in enumerate(["read_darknet", "quantize_dpu", "quantize_dpu"]):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "file").write_bytes(bytes([number]) * 1000)
        StepCache(root).save(str(number) * 64, tmp_path / str(number), step=name)
    download = root / "downloads" / ("d" * 64)
    download.parent.mkdir(exist_ok=True)
    download.write_bytes(bytes(5000))
    os.utime(download, (time.time() - 40 * 86400,) * 2)
    return root


def sizes():
    return {name: (row["entries"], row["bytes"]) for name, row in edgekiln("cache", "--json").json["contents"].items()}


def test_shows_steps_and_downloads(cache):
    assert sizes() == {"downloads": (1, 5000), "quantize_dpu": (2, 2000), "read_darknet": (1, 1000)}
    assert f"{cache} holds 4 entries (8.0 kB)." in edgekiln("cache", "show").out


@pytest.mark.parametrize(
    ("options", "left"),
    [("--older-than 6w", 8000), ("--older-than 30d", 3000), ("--max-size 2.5kB", 2000), ("--all", 0)],
)
def test_prunes(options, left):
    assert edgekiln("cache", "prune", *options.split(), "--json").json["removed"]["bytes"] == 8000 - left
    assert sum(size for _, size in sizes().values()) == left


@pytest.mark.parametrize("options", ["", "--older-than 30", "--max-size 20", "--max-size big", "--all --max-size 1GB"])
def test_removes_nothing_when_in_doubt(options):
    assert edgekiln("cache", "prune", *options.split()).status == 1 and len(sizes()) == 3


def test_a_cache_that_is_not_there_is_empty_and_is_not_made(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKILN_CACHE", str(tmp_path / "none"))
    assert "0 entries" in edgekiln("cache").out and "Removed 0" in edgekiln("cache", "prune", "--all").out
    assert not (tmp_path / "none").exists()

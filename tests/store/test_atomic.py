import hashlib

import pytest

from edgekiln.digest import sha256_json
from edgekiln.errors import KilnError
from edgekiln.store.atomic import staged_file, staged_folder


def test_json_digests_are_canonical():
    assert sha256_json({"b": [1, None], "a": "x"}) == hashlib.sha256(b'{"a":"x","b":[1,null]}').hexdigest()


def test_a_folder_is_replaced_only_on_success(tmp_path):
    with staged_folder(tmp_path / "out") as staged:
        (staged / "first").touch()
    with pytest.raises(ZeroDivisionError), staged_folder(tmp_path / "out") as staged:
        (staged / "second").write_text(str(1 / 0))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["first", "out"]
    with staged_folder(tmp_path / "out") as staged:
        (staged / "third").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "third"]


def test_a_full_disk_is_named_and_keeps_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KilnError, match="out: the disk is full"), staged_file(tmp_path / "out") as staged:
        staged.symlink_to("/dev/full")
        staged.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_leftovers_are_swept_once_their_writer_is_dead(tmp_path, python):
    writer = python(
        "import time; from edgekiln.store.atomic import staged_file\n"
        f"with staged_file({tmp_path / 'out'!r}) as f: f.write_text('half'); print(flush=True); time.sleep(300)"
    )
    writer.stdout.readline()
    with staged_file(tmp_path / "other") as staged:
        staged.touch()
    assert len(list(tmp_path.glob("*/out"))) == 1
    writer.kill()
    writer.wait()
    with staged_file(tmp_path / "other") as staged:
        staged.touch()
    assert [path.name for path in tmp_path.iterdir()] == ["other"]

"""Against a real sshd."""

import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgekiln.errors import KilnError
from edgekiln.toolchains.remote import Remote
from edgekiln.toolchains.select import from_settings
from tests.support.processes import has_ended, wait_until
from tests.support.sshd import sshd


def toolchain(server, **more):
    return from_settings(server.settings | more, path=None)


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def with_tar(server, tmp_path, sending):
    """A host whose tar runs the shell text `sending` when asked for an archive."""
    real = shutil.which("tar")
    (tmp_path / "tar").write_text(f'#!/bin/sh\n[ "$1" = -cf ] || exec {real} "$@"\ntar={real}\n{sending}\n')
    (tmp_path / "tar").chmod(0o755)
    server.set_environment({"PATH": f"{tmp_path}:{os.defpath}"})


def test_large_files_travel_back_only_if_changed(server, folder):
    for name in ("it's same", "edited", "deleted", "moved", "replaced"):
        (folder / name).write_bytes(os.urandom(1 << 20))
    before, inode = content(folder), (folder / "it's same").stat().st_ino
    script = "printf 12345678 1<>edited; touch -r deleted edited; rm deleted; mv moved replaced; ln in.txt twin"
    assert toolchain(server).run(folder, ["sh", "-c", script], timeout=60) == (0, "")
    assert content(folder) == {
        "in.txt": b"input",
        "twin": b"input",
        "it's same": before["it's same"],
        "edited": b"12345678" + before["edited"][8:],
        "replaced": before["moved"],
    }
    assert (folder / "it's same").stat().st_ino == inode
    assert not list(server.tmp.iterdir())


def test_a_talkative_bash_login_and_its_environment(tmp_path, folder):
    with sshd(tmp_path / "sshd", env={"GREETING": "a b"}, shell="/bin/bash") as server:
        (server.home / ".bashrc").write_text("printf 'Welcome! '")
        result = toolchain(server).run(folder, ["sh", "-c", 'sleep 300 & echo "$GREETING" >out'], timeout=60)
    assert result == (0, "Welcome! ")
    assert (folder / "out").read_text() == "a b\n"


def test_a_status_of_255_is_not_taken_for_a_lost_link(server, folder):
    assert toolchain(server).run(folder, ["sh", "-c", "exit 255"], timeout=60).returncode == 254


def test_links_are_not_brought_back(server, folder, tmp_path, caplog):
    toolchain(server).run(folder, ["ln", "-s", str(tmp_path), "link"], timeout=60)
    assert content(folder) == {"in.txt": b"input"}
    assert "link is a link" in caplog.text


@pytest.mark.parametrize("during", ["command", "download"])
def test_a_dropped_link_leaves_nothing_on_either_side(during, server, folder, tmp_path):
    pid = tmp_path / "pid"
    stall = f"echo $$ >{pid}.new; mv {pid}.new {pid}; while echo; do sleep 0.1; done"
    if during == "download":
        with_tar(server, tmp_path, f'$tar "$@" | head -c 1536; {stall}')
    script = "echo half >out; rm in.txt; " + (stall if during == "command" else "")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(toolchain(server).run, folder, ["sh", "-c", script], timeout=120)
        wait_until(pid.exists)
        server.drop_links()
        with pytest.raises(KilnError, match="connection to test-board failed or was lost"):
            running.result()
    assert content(folder) == {"in.txt": b"input"}
    assert list(folder.parent.iterdir()) == [folder]
    wait_until(lambda: has_ended(int(pid.read_text())) and not list(server.tmp.iterdir()))


@pytest.mark.parametrize(
    ("sending", "message"),
    [
        ("echo no space >&2; exit 2", "no space"),
        ("echo not an archive", "damaged"),
        ('$tar -P --transform "s,work/,../../," "$@"', "points outside"),
    ],
)
def test_a_bad_answer_changes_nothing(sending, message, server, folder, tmp_path):
    with_tar(server, tmp_path, sending)
    with pytest.raises(KilnError, match=message):
        toolchain(server).run(folder, ["touch", "out"], timeout=60)
    assert content(folder) == {"in.txt": b"input"}
    assert list(folder.parent.iterdir()) == [folder]


def test_host_keys_are_enforced(server, folder):
    server.change_host_key()
    with pytest.raises(KilnError, match="host key has changed"):
        toolchain(server).run(folder, ["touch", "out"], timeout=60)
    (server.folder / "known_hosts").write_text("")
    with pytest.raises(KilnError, match="host key is not known"):
        toolchain(server).check()


def test_a_refused_key_a_silent_host_and_one_that_is_down(server):
    with pytest.raises(KilnError, match="ssh-copy-id test-board"):
        toolchain(server, args=["-o", "PubkeyAuthentication=no"]).check()
    server.answering = False
    with pytest.raises(KilnError, match="timed out"):
        toolchain(server, args=["-o", "ConnectTimeout=1"]).check()
    server.stop()
    with pytest.raises(KilnError, match=r"(?s)refused.*machine is up"):
        toolchain(server).check()


def test_upload_and_shell(server, folder):
    remote, place = Remote(server.host, str(server.config)), shlex.quote("models/it's new")
    remote.upload(folder, place, timeout=60)
    assert remote.shell(f"cat {place}/in.txt; exit 4", timeout=60) == (4, "input")
    with pytest.raises(KilnError, match="Could not copy"):
        remote.upload(folder, place, timeout=60)
    assert content(server.home / "models/it's new") == {"in.txt": b"input"}

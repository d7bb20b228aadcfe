import hashlib
import os

import pytest

from edgekiln.errors import KilnError
from edgekiln.toolchains.select import discover, from_settings
from tests.mocks.container_runtime import calls, image_digest, install


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"run": "dokcer"}, "Did you mean 'docker'"),
        ({"run": "podman"}, "needs `image:`"),
        ({"run": "ssh", "host": None}, "needs `host:`"),
        ({"run": "ssh", "host": "-v"}, "is not a host"),
        ({"run": "ssh", "host": "a b"}, "is not a host"),
        ({"run": "docker", "image": "--rm"}, "is not an image"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(KilnError, match=message):
        from_settings(settings, path="")


def test_discovery_prefers_the_program_then_a_runtime_that_has_an_image(tmp_path):
    def found():
        return discover("compiler", ["new", "old"], path=str(tmp_path))

    assert found() is None
    install(tmp_path, "docker", {"new": {}}, engine=False)
    assert found() is None
    assert len(calls(tmp_path, "docker")) == 1
    install(tmp_path, "podman", {"old": {}})
    assert found() == {"run": "podman", "image": "old"}
    install(tmp_path, "docker", {"old": {}, "new": {}})
    assert found() == {"run": "docker", "image": "new"}
    (tmp_path / "compiler").touch(0o755)
    assert found() == {"run": "local"}


def test_local_uses_the_given_path(tmp_path):
    (tmp_path / "tool").write_text('#!/bin/sh\necho "$PATH"')
    (tmp_path / "tool").chmod(0o755)
    local = from_settings({"run": "local"}, path=str(tmp_path))
    assert local.run(tmp_path, ["tool"], timeout=60) == (0, f"{tmp_path}\n")
    assert local.identity() == ""


def test_local_does_not_wait_for_what_the_command_left_running(tmp_path):
    local = from_settings({"run": "local"}, path=None)
    assert local.run(tmp_path, ["sh", "-c", "sleep 300 & echo done"], timeout=60) == (0, "done\n")


@pytest.mark.parametrize("runtime", ["docker", "podman"])
def test_check_names_what_is_missing_and_never_pulls(runtime, tmp_path):
    toolchain = from_settings({"run": runtime, "image": "tools:1"}, path=str(tmp_path))
    with pytest.raises(KilnError, match=f"no `{runtime}` on PATH"):
        toolchain.check()
    install(tmp_path, runtime, {}, engine=False)
    with pytest.raises(KilnError, match="engine does not answer"):
        toolchain.check()
    install(tmp_path, runtime, {})
    with pytest.raises(KilnError, match=f"{runtime} pull tools:1"):
        toolchain.check()
    assert {call[0] for call in calls(tmp_path, runtime)} == {"info", "image"}
    install(tmp_path, runtime, {"tools:1": {}})
    assert toolchain.identity() == f"sha256:{image_digest('tools:1')}"


@pytest.mark.parametrize("runtime", ["docker", "podman"])
@pytest.mark.parametrize("rootless", [False, True])
def test_the_user_is_mapped_and_the_network_is_off(runtime, rootless, folder, tmp_path, monkeypatch):
    install(tmp_path, runtime, {"tools:1": {}}, rootless=rootless)
    toolchain = from_settings({"run": runtime, "image": "tools:1", "args": ["--gpus", "all"]}, path=str(tmp_path))
    assert toolchain.run(folder, ["true"], timeout=60) == (0, "")
    line = " ".join(calls(tmp_path, runtime)[-1])
    assert "--network none" in line and "--pull never" in line and line.endswith("--gpus all tools:1 true")
    assert "--userns" not in line  # for which Podman would first copy the whole image
    monkeypatch.setattr(os, "getuid", lambda: 1234)
    toolchain.run(folder, ["true"], timeout=60)
    assert ("--user 0:0" if rootless else "--user 1234:") in " ".join(calls(tmp_path, runtime)[-1])


def test_a_container_that_cannot_start(tmp_path):
    install(tmp_path, "docker", {"tools:1": {}})
    toolchain = from_settings({"run": "docker", "image": "tools:1", "args": ["--gpu=all"]}, path=str(tmp_path))
    with pytest.raises(KilnError, match=r"(?s)did not start.*--gpu=all"):
        toolchain.run(tmp_path, ["true"], timeout=60)
    (tmp_path / "a\nb").mkdir()
    with pytest.raises(KilnError, match="line break"):
        toolchain.run(tmp_path / "a\nb", ["true"], timeout=60)


def test_an_apptainer_image_is_a_file(tmp_path):
    install(tmp_path, "apptainer", {})
    with pytest.raises(KilnError, match=r"apptainer pull tools\.sif docker://tools:1"):
        from_settings({"run": "apptainer", "image": "docker://tools:1"}, path=str(tmp_path)).check()
    (tmp_path / "a.sif").write_bytes(b"image")
    toolchain = from_settings({"run": "apptainer", "image": tmp_path / "a.sif"}, path=str(tmp_path))
    assert toolchain.identity() == f"sha256:{hashlib.sha256(b'image').hexdigest()}"


def test_apptainer_has_room_for_a_large_model_and_keeps_slurms_gpus(folder, tmp_path, monkeypatch):
    install(tmp_path, "apptainer", {str(tmp_path / "a.sif"): {}})
    (tmp_path / "a.sif").write_bytes(b"image")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    toolchain = from_settings({"run": "apptainer", "image": str(tmp_path / "a.sif")}, path=str(tmp_path))
    script = 'truncate -s 300M "$TMPDIR/model" && echo "$CUDA_VISIBLE_DEVICES"'
    assert toolchain.run(folder, ["sh", "-c", script], timeout=60) == (0, "2,3\n")


def test_every_mount_is_in_or_beside_the_work_folder(folder, tmp_path):
    """Snap's Docker has a /tmp of its own."""
    install(tmp_path, "docker", {"tools:1": {}})
    from_settings({"run": "docker", "image": "tools:1"}, path=str(tmp_path)).run(folder, ["true"], timeout=60)
    mounts = [word for word in calls(tmp_path, "docker")[-1] if "type=bind" in word]
    assert len(mounts) == 2 and all(f"{tmp_path}/a kit" in mount for mount in mounts)

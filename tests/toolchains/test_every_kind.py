"""The promises of `Toolchain.run`, which hold for every kind."""

import logging
import os
import subprocess
import sys

import pytest

from edgekiln.errors import KilnError
from edgekiln.toolchains.select import KINDS, from_settings
from tests.mocks import container_runtime
from tests.support.processes import has_ended, wait_until

HANG = 'sh -c \'trap "" TERM; echo $$ >"$0.new"; mv "$0.new" "$0"; exec sleep 300\' "$0" & echo started; wait'


@pytest.fixture(params=[*KINDS, "dropbear"])
def choice(request, tmp_path):
    """Settings and a PATH."""
    if request.param == "local":
        return {"run": "local"}, os.defpath
    if request.param == "ssh":
        return request.getfixturevalue("server").settings, os.environ["PATH"]
    if request.param == "dropbear":
        return request.getfixturevalue("dropbear").settings, os.environ["PATH"]
    (tmp_path / "tools.sif").write_text("image")
    image = str(tmp_path / "tools.sif") if request.param == "apptainer" else "tools:1"
    container_runtime.install(tmp_path / "bin", request.param, {image: {}})
    return {"run": request.param, "image": image}, str(tmp_path / "bin")


@pytest.fixture
def toolchain(choice):
    return from_settings(choice[0], path=choice[1])


def test_the_folder_holds_what_the_command_left(toolchain, folder, caplog):
    caplog.set_level(logging.INFO)
    toolchain.check()
    (folder / "gone").write_text("x")
    (folder / "run.sh").write_text(
        "#!/bin/sh\nmkdir -p out/empty; cp in.txt 'out/a b'; chmod +x 'out/a b'; rm gone\n"
        "echo one; printf 'two \\377\\n' >&2; exit 3\n"
    )
    (folder / "run.sh").chmod(0o755)
    result = toolchain.run(folder, ["./run.sh"], timeout=60)
    assert result.returncode == 3
    assert sorted(result.output.splitlines()) == ["one", "two \ufffd"]
    assert "one" in caplog.messages
    left = sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
    assert left == ["in.txt", "out", "out/a b", "out/empty", "run.sh"]
    assert (folder / "out/a b").read_text() == "input"
    assert os.access(folder / "out/a b", os.X_OK)
    assert list(folder.parent.iterdir()) == [folder]


def test_arguments_stay_text(toolchain, folder):
    words = ["a b", "$(echo no)", "`echo no`", 'it\'s "so"', "*", "; exit 9", "{x}", "", "-n", "é\\n"]
    assert toolchain.run(folder, ["printf", "%s\\n", *words], timeout=60).output.splitlines() == words


def test_a_private_tmpdir_no_input_and_no_pythonpath(toolchain, folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/ours")
    script = 'cat; ls -A "$TMPDIR"; touch "$TMPDIR/x" && echo "$TMPDIR" && echo "[$PYTHONPATH]"'
    temporary, pythonpath = toolchain.run(folder, ["sh", "-c", script], timeout=60).output.splitlines()
    assert pythonpath == "[]"
    assert not os.path.exists(temporary)


def test_a_missing_program_fails_by_name(toolchain, folder):
    if "apptainer" in toolchain.describe():  # It reports this as a failure of its own.
        with pytest.raises(KilnError, match="no-such-tool"):
            toolchain.run(folder, ["no-such-tool"], timeout=60)
    else:
        result = toolchain.run(folder, ["no-such-tool"], timeout=60)
        assert result.returncode == 127
        assert "no-such-tool" in result.output


def test_a_hang_is_ended_with_its_children(toolchain, folder, tmp_path):
    with pytest.raises(KilnError, match=r"(?s)did not finish within 4 s.*\n  started"):
        toolchain.run(folder, ["sh", "-c", HANG, str(tmp_path / "pid")], timeout=4)
    wait_until(lambda: has_ended(int((tmp_path / "pid").read_text())))
    assert toolchain.run(folder, ["cat", "in.txt"], timeout=60) == (0, "input")


def test_the_command_does_not_outlive_a_killed_build(choice, folder, tmp_path):
    command = ["sh", "-c", HANG, str(tmp_path / "pid")]
    code = (
        "from pathlib import Path; from edgekiln.toolchains.select import from_settings\n"
        f"from_settings({choice[0]!r}, path={choice[1]!r}).run(Path({str(folder)!r}), {command!r}, timeout=300)"
    )
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}) as build:
        try:
            wait_until((tmp_path / "pid").exists)
        finally:
            build.kill()
    wait_until(lambda: has_ended(int((tmp_path / "pid").read_text())))

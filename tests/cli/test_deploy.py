import json
import os
import subprocess
import sys
import threading
import time

import pytest

from tests.support import kits, vitis
from tests.support.command import DPU_KIT, ONNX_BUNDLE, edgekiln, reseal, unpack
from tests.support.processes import has_ended
from tests.support.sshd import Dropbear, sshd

STILL_THERE = "The model that was on the board is still in place."


@pytest.fixture
def board(tmp_path):
    with sshd(tmp_path / "board", {"PYTHON": sys.executable}) as server:
        yield server


@pytest.fixture(scope="module")
def dpu_bundle(tmp_path_factory):
    kit = unpack(DPU_KIT, tmp_path_factory.mktemp("kit"))
    environment = os.environ | {"PATH": vitis.tools_path(tmp_path_factory.mktemp("tools"))}
    subprocess.run([kit / "compile"], env=environment, check=True)
    return kit


def deploy(board, bundle, *options):
    return edgekiln("deploy", bundle, board.host, "--ssh-config", board.config, *options)


def with_selftest(folder, script):
    bundle = unpack(ONNX_BUNDLE, folder)
    (bundle / "selftest").write_text(script)
    return reseal(bundle)


def versions(board):
    return set(board.home.glob("edgekiln/.versions/*/*"))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_a_bundle_arrives_whole_in_a_folder_of_any_name(board, tmp_path):
    bundle = unpack(ONNX_BUNDLE, tmp_path)
    (bundle / "my drawing.jpg").touch()
    said = deploy(board, bundle, "--to", "~/it's $(here) é", "--json")
    assert said.status == 0 and said.json["installed"] is False, said.err
    assert edgekiln("verify", board.home / "it's $(here) é/tiny_onnx").status == 0


def test_the_measured_speed_is_shown_and_kept(board, tmp_path):
    bundle = kits.make_kit(tmp_path / "bundle")
    speed = deploy(board, bundle, "--json").json["speed"]
    assert speed["fps"] > 0 and speed["estimate"] is None
    assert json.loads((board.home / "edgekiln/shapes/speed.json").read_text())["speed"] == speed
    assert "Speed: measured " in deploy(board, bundle).out
    assert deploy(board, ONNX_BUNDLE, "--json").json["speed"] is None  # its selftest measures nothing


def test_the_version_before_is_kept_and_older_ones_go(board, tmp_path):
    for number in range(3):
        assert deploy(board, with_selftest(tmp_path / str(number), f"echo {number}")).status == 0
    links = [board.home / "edgekiln" / name for name in ("tiny_onnx", "tiny_onnx.previous")]
    assert [(link / "selftest").read_text() for link in links] == ["echo 2", "echo 1"]
    assert versions(board) == {link.resolve() for link in links}


@pytest.mark.parametrize("fault", ["wrong answer", "hang", "dropped link", "damaged copy"])
def test_a_failed_deploy_leaves_the_model_in_place(board, tmp_path, fault):
    assert deploy(board, with_selftest(tmp_path / "good", "true")).status == 0
    before, started = versions(board), tmp_path / "started"
    bundle, options = with_selftest(tmp_path / "bad", f"touch '{started}'; sleep 600"), []
    if fault == "wrong answer":
        bundle = unpack(ONNX_BUNDLE, tmp_path / "wrong")
        model = bundle / "tiny_onnx.onnx"
        model.write_bytes(model.read_bytes().replace(b"\xcd\xcc\xcc\x3d", b"\x00\x00\x80\x3f"))  # leaky's 0.1 to 1
        reseal(bundle)
    elif fault == "hang":
        options = ["--timeout", "5"]
    elif fault == "dropped link":
        threading.Thread(target=lambda: wait_for(started.exists) and board.drop_links()).start()
    else:
        (tmp_path / "tar").write_text('#!/bin/sh\nPATH=/usr/bin:/bin tar "$@" && echo x >>labels.txt\n')
        (tmp_path / "tar").chmod(0o755)
        board.set_environment({"PATH": f"{tmp_path}:/usr/bin:/bin"})
    said = deploy(board, bundle, *options)
    cause = {"wrong answer": "selftest: ", "hang": "within 5 s", "dropped link": "was lost"}
    assert said.status == 1 and STILL_THERE in said.err and cause.get(fault, "labels.txt: FAILED") in said.err, said.err
    assert {(board.home / "edgekiln/tiny_onnx").resolve()} == before
    assert wait_for(lambda: versions(board) == before)


def test_under_dropbear_and_busybox_a_deploy_works_and_a_hung_selftest_is_ended(tmp_path):
    with sshd(tmp_path / "board", {"PYTHON": sys.executable}, kind=Dropbear) as board:
        said = deploy(board, kits.make_kit(tmp_path / "bundle"), "--json")
        assert said.status == 0 and said.json["speed"]["fps"] > 0, said.err
        before, pid = versions(board), tmp_path / "pid"
        said = deploy(board, with_selftest(tmp_path / "bad", f"echo $$ >'{pid}'; exec sleep 600"), "--timeout", "5")
        assert said.status == 1 and STILL_THERE in said.err
        assert wait_for(lambda: has_ended(int(pid.read_text())) and versions(board) == before)


def test_a_link_that_drops_during_the_switch_does_not_stop_it(board, tmp_path):
    bundle, started, go = with_selftest(tmp_path / "b", "true"), tmp_path / "started", tmp_path / "go"
    (bundle / "install").write_text(f"touch '{started}'; until [ -e '{go}' ]; do sleep 0.1; done; echo done")
    threading.Thread(target=lambda: wait_for(started.exists) and board.drop_links()).start()
    said = deploy(board, reseal(bundle), "--install")
    go.touch()
    assert said.status == 1 and "either it or the old one" in said.err
    assert wait_for((board.home / "edgekiln/tiny_onnx/install").exists)


def test_a_dpu_bundle_is_installed_only_where_it_passes(board, dpu_bundle, tmp_path):
    def load_dpu(fingerprint):
        variables = vitis.board_environment(tmp_path / "dpu", fingerprint).items() - os.environ.items()
        board.set_environment(dict(variables) | {"VAI_LIBRARY_MODELS_DIR": tmp_path / "models"})

    load_dpu(vitis.KV260)
    assert "It is not installed for Vitis AI Library" in deploy(board, dpu_bundle).out
    (tmp_path / "models").mkdir()
    assert deploy(board, dpu_bundle, "--json").json["installed"]
    links = [tmp_path / "models/tiny_kv260", board.home / "edgekiln/tiny_kv260"]
    assert (links[0] / "tiny_kv260.xmodel").read_bytes() == (dpu_bundle / "tiny_kv260.xmodel").read_bytes()
    before = [link.resolve() for link in links], versions(board)

    (tmp_path / "a file").touch()
    said = deploy(board, dpu_bundle, "--models", tmp_path / "a file")
    assert "is not writable" in said.err and STILL_THERE in said.err
    load_dpu(0x101000056010407)
    said = deploy(board, dpu_bundle)
    assert "`fingerprint: 0x101000056010407`" in said.err and STILL_THERE in said.err
    assert ([link.resolve() for link in links], versions(board)) == before


def test_refusals_copy_nothing(board):
    assert "is a kit" in deploy(board, DPU_KIT).err
    assert "no install script" in deploy(board, ONNX_BUNDLE, "--install").err
    (board.home / "edgekiln/tiny_onnx").mkdir(parents=True)
    assert "was not made by a deploy" in deploy(board, ONNX_BUNDLE).err
    assert not versions(board)

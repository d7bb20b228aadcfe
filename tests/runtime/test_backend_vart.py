"""A DPU kit that is unpacked elsewhere and compiled by its own script, on the mock of a board."""

import json
import re
import shutil
import sys

import numpy as np
import pytest

from edgekiln.devices.vitis.kit import read_network
from edgekiln.errors import KilnError
from edgekiln.runtime.backends.vitis import run as backend_vart
from edgekiln.runtime.bundle.manifest import read_manifest
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.runtime.tasks.pictures import prepare
from tests.support import dpu_kits, vitis
from tests.support.pythons import python36


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    made, elsewhere = dpu_kits.demo_kit(tmp_path_factory.mktemp("host")), tmp_path_factory.mktemp("other place")
    shutil.unpack_archive(shutil.make_archive(made, "gztar", made), elsewhere / "kit", filter="data")
    shutil.copy(made.parent / "picture.png", elsewhere)
    shutil.rmtree(made.parent)
    result = dpu_kits.compile_kit(elsewhere / "kit", PYTHON=str(python36()))
    assert result.returncode == 0, result.stderr
    return elsewhere / "kit"


def selftest_fault(bundle, env):
    result = dpu_kits.run(bundle / "selftest", env=env)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


@pytest.mark.parametrize(("old", "xdputil"), [(False, True), (True, True), (True, False)])
def test_selftest_finds_the_simulators_outputs_bit_for_bit(bundle, tmp_path, old, xdputil):
    env = vitis.board_environment(tmp_path, python=python36() if old else sys.executable, xdputil=xdputil)
    result = dpu_kits.run(bundle / "selftest", env=env)
    assert result.returncode == 0, result.stderr
    assert re.search(r"\b0 of [\d,]{5,} INT8 outputs differ", result.stdout)


def test_detect_gives_the_simulators_boxes(bundle, tmp_path):
    spec, picture = dpu_kits.demo_fixed().model.spec, dpu_kits.demo_pictures(9)[-1]
    heads = read_network(bundle / "quantize_eval_model.pb", spec)(prepare(picture, spec))
    expected = decode(heads, spec, picture.shape[1::-1])
    env = vitis.board_environment(tmp_path, python=python36())
    result = dpu_kits.run(bundle / "detect", bundle.parent / "picture.png", "--json", "--repeat", "2", env=env)
    found = json.loads(result.stdout)["detections"]
    assert expected and [box["class_id"] for box in found] == [box.class_id for box in expected]
    np.testing.assert_allclose([box["box"] for box in found], [box.box for box in expected], atol=0.02)


def test_selftest_counts_outputs_that_differ(bundle, tmp_path):
    env = vitis.board_environment(tmp_path) | {"VART_MOCK_FAULT": "rounding"}
    result = dpu_kits.run(bundle / "selftest", env=env)
    differing, total = (
        int(each.replace(",", "")) for each in re.search(r"(\S+) of (\S+) INT8", result.stdout).groups()
    )
    assert 0 < differing < total == sum(np.prod(each["shape"]) for each in read_manifest(bundle)["dpu"]["outputs"])
    assert result.returncode == 0  # the count is reported, and the tolerances decide


@pytest.mark.parametrize(("fault", "phrase"), [("wrong-outputs", "do not put this"), ("hung", "dpu timeout!")])
def test_a_faulty_dpu_fails(bundle, tmp_path, fault, phrase):
    assert phrase in selftest_fault(
        bundle, vitis.board_environment(tmp_path, xdputil=False) | {"VART_MOCK_FAULT": fault}
    )


@pytest.mark.parametrize("xdputil", [True, False])
def test_another_fingerprint_is_a_message_and_no_abort(bundle, tmp_path, xdputil):
    message = selftest_fault(bundle, vitis.board_environment(tmp_path, 0x101000056010407, xdputil=xdputil))
    assert "compiled for 0x101000016010407" in message and "`fingerprint: 0x101000056010407`" in message


@pytest.mark.parametrize("xdputil", [True, False])
def test_a_board_with_no_dpu_loaded(bundle, tmp_path, xdputil):
    message = selftest_fault(bundle, vitis.board_environment(tmp_path, None, xdputil=xdputil))
    assert "No DPU is loaded" in message and "xmutil loadapp" in message and "the_factory_methods" in message


def test_a_dpu_that_gives_no_fingerprint_is_accepted_as_vart_does(bundle, tmp_path):
    assert dpu_kits.run(bundle / "selftest", env=vitis.board_environment(tmp_path, 0)).returncode == 0


def test_an_xdputil_that_cannot_start_is_not_taken_for_a_missing_dpu(bundle, tmp_path):
    env = vitis.board_environment(tmp_path)
    (tmp_path / "bin/xdputil").write_text("#!/bin/sh\necho '/usr/bin/python3: No module named xdputil' >&2\nexit 1\n")
    assert dpu_kits.run(bundle / "selftest", env=env).returncode == 0


def test_a_missing_xclbin(bundle, tmp_path):
    env = vitis.board_environment(tmp_path)
    (tmp_path / "dpu.xclbin").unlink()
    assert f"{tmp_path / 'dpu.xclbin'} (by XLNX_VART_FIRMWARE)" in selftest_fault(bundle, env)


def test_a_machine_without_vart(bundle, tmp_path):
    assert "cannot import VART" in selftest_fault(bundle, vitis.board_environment(tmp_path) | {"PYTHONPATH": ""})


def test_the_xclbin_is_sought_where_vart_seeks_it(tmp_path, monkeypatch):
    monkeypatch.delenv("XLNX_VART_FIRMWARE", raising=False)
    for name, file in (("VART_CONF", "vart.conf"), ("DEFAULT_XCLBIN", "dpu.xclbin"), ("VIVADO_DRIVER", "dpu")):
        monkeypatch.setattr(backend_vart, name, tmp_path / file)
    with pytest.raises(KilnError, match=r"dpu\.xclbin \(by its default\)"):
        backend_vart._require_xclbin()
    (tmp_path / "dpu.xclbin").touch()
    backend_vart._require_xclbin()
    (tmp_path / "vart.conf").write_text(f"firmware: {tmp_path}/app.xclbin \n")
    with pytest.raises(KilnError, match=r"app\.xclbin \(by .*vart\.conf\)"):
        backend_vart._require_xclbin()
    (tmp_path / "dpu").touch()
    backend_vart._require_xclbin()

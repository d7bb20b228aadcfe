"""`detect` on streams, and with its stages overlapped."""

import json
import threading

import cv2
import pytest

from edgekiln.datasets.shapes import draw_scene
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.programs import timed
from edgekiln.runtime.programs.detect import Options, run
from tests.support import kits
from tests.support.rtsp import rtsp_camera

SPEC = kits.demo_model().spec


def write_video(path, codec, scenes):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, scenes[0].shape[1::-1])
    for scene in scenes:
        video.write(scene)
    video.release()
    return path


@pytest.fixture(scope="module")
def network():
    return onnx_network(to_onnx(kits.demo_model()))


@pytest.fixture
def clip(tmp_path):
    return str(write_video(tmp_path / "clip.avi", "MJPG", [draw_scene(seed)[0] for seed in range(6)]))


def test_an_rtsp_camera_is_read_and_its_password_is_never_shown(tmp_path):
    bundle, (scene, truth) = kits.make_kit(tmp_path / "bundle"), draw_scene(1)
    stream = write_video(tmp_path / "clip.ts", "mp4v", [scene] * 60).read_bytes()
    with rtsp_camera(stream, "admin:s3cret") as host:
        options = "--json", "--frames", 5, "--overlap", "-o", tmp_path / "drawn"
        result = kits.run(bundle / "detect", f"rtsp://admin:s3cret@{host}/live", *options)
        refusal = kits.fails(bundle / "detect", f"rtsp://admin:not-s3cret@{host}/live")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["source"], line["frame"]) for line in lines] == [(f"rtsp://{host}/live", n) for n in range(5)]
    assert sorted(found["class_id"] for found in lines[-1]["detections"]) == sorted(box[0] for box in truth)
    (drawn,) = (tmp_path / "drawn").iterdir()
    assert f"rtsp://{host}/live gives no frame" in refusal and "frames a second" in result.stderr
    assert "s3cret" not in result.stdout + result.stderr + refusal + drawn.name


def test_a_pipeline_needs_an_opencv_with_gstreamer(network):
    with pytest.raises(KilnError, match=r"pipeline-1 needs GStreamer.*apt install python3-opencv"):
        run(Options(["rtspsrc user-pw=s3cret ! decodebin ! videoconvert ! appsink"]), SPEC, network)


def test_overlapping_changes_no_result(network, clip, capsys):
    def results(**options):
        run(Options([clip], json=True, **options), SPEC, network)
        return [{**json.loads(line), "milliseconds": None} for line in capsys.readouterr().out.splitlines()]

    in_turn = results()
    assert len({str(line["detections"]) for line in in_turn}) == 6
    assert results(overlap=True) == in_turn and results(overlap=True, frames=2, repeat=3) == in_turn[:2]


def test_the_next_frame_is_prepared_while_the_network_runs(network, clip, monkeypatch):
    prepared, prepare = threading.Semaphore(0), timed.prepare
    monkeypatch.setattr(timed, "prepare", lambda *arguments: (prepare(*arguments), prepared.release())[0])
    waits = [2, 1, 1, 1, 1, 0]  # the first call ends only once the second frame is prepared, and so on

    def patient(pixels):
        assert all(prepared.acquire(timeout=60) for _ in range(waits.pop(0)))
        return network(pixels)

    run(Options([clip], overlap=True), SPEC, patient)
    assert not waits


def test_a_failure_in_a_stage_ends_the_run_and_its_threads(clip):
    def broken(pixels):
        raise KilnError("The engine failed.")

    before = set(threading.enumerate())
    with pytest.raises(KilnError, match="The engine failed"):
        run(Options([clip], overlap=True), SPEC, broken)
    assert set(threading.enumerate()) <= before

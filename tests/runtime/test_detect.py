"""detect, as the host calls it and as a bundle's program."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgekiln.datasets.shapes import draw_scene
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.programs.detect import Options, run
from edgekiln.runtime.tasks.detection.boxes import Detection
from edgekiln.runtime.tasks.detection.draw import _colour, draw
from tests.support import kits, tensorrt

SCENE, TRUTH = draw_scene(1)


def write_video(path, frames):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 12, SCENE.shape[1::-1])
    for _ in range(frames):
        video.write(SCENE)
    video.release()


def frames_and_rate(path):
    video = cv2.VideoCapture(str(path))
    return video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "empty"):
        Path(folder).mkdir()
    for name in ("photos/b.PNG", "photos/a.jpg"):
        cv2.imwrite(name, SCENE)
    for name in ("photos/notes.txt", "photos/._a.jpg", "broken.jpg", "broken.mp4"):
        Path(name).write_text("text")
    write_video("clip.avi", 5)
    model = kits.demo_model()
    network = onnx_network(to_onnx(model))

    def call(*sources, **options):
        run(Options(sources, **options), model.spec, network)
        return capsys.readouterr()

    return call


def test_a_folder_as_json_with_drawn_pictures(detect):
    lines = [json.loads(line) for line in detect("photos", json=True, output=Path("new/drawn")).out.splitlines()]
    assert [line["source"] for line in lines] == ["photos/a.jpg", "photos/b.PNG"]
    assert sorted(found["class_id"] for found in lines[1]["detections"]) == sorted(box[0] for box in TRUTH)
    assert sorted(path.name for path in Path("new/drawn").iterdir()) == ["a.jpg", "b.PNG"]
    assert (cv2.imread("new/drawn/b.PNG") != SCENE).any()


def test_text_thresholds_and_latency(detect):
    printed = detect("photos/b.PNG", repeat=4)
    assert printed.out.startswith(f"photos/b.PNG: {len(TRUTH)} box")
    assert "median of 3 after the first run" in printed.err
    assert detect("photos/b.PNG", threshold=1).out == "photos/b.PNG: 0 boxes\n"
    assert len(detect("photos/b.PNG", nms=1).out) > len(printed.out)


@pytest.mark.parametrize("output", ["out.mp4", "out.avi"])
def test_a_video_is_drawn_at_its_own_rate(detect, output):
    assert "clip.avi, frame 4" in detect("clip.avi", output=Path(output)).out
    assert frames_and_rate(output) == (5, 12)
    assert len(detect("clip.avi", frames=2, json=True).out.splitlines()) == 2


@pytest.fixture
def camera(monkeypatch):
    """Camera 7 plays the clip, and Ctrl-C comes at its end. There is no other."""
    real = cv2.VideoCapture

    class Capture:
        def __init__(self, source):
            self.video = real("clip.avi" if source == 7 else "none.avi" if isinstance(source, int) else source)
            self.get, self.release = self.video.get, self.video.release

        def read(self):
            read, frame = self.video.read()
            if self.video.isOpened() and not read:
                raise KeyboardInterrupt
            return read, frame

    monkeypatch.setattr(cv2, "VideoCapture", Capture)


def test_a_cameras_recording_survives_ctrl_c(detect, camera):
    assert "Latency" in detect("/dev/video7", output=Path("drawn")).err
    assert frames_and_rate("drawn/camera-video7.mp4") == (5, 12)
    with pytest.raises(KilnError, match="Camera 3 gives no frame"):
        detect("3")


def test_an_interrupted_video_leaves_no_file(detect, camera):
    with pytest.raises(KeyboardInterrupt):
        detect("clip.avi", output=Path("empty"))
    assert not list(Path("empty").iterdir())


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("absent.jpg", {}, "does not exist"),
        ("empty", {}, "holds no picture"),
        ("broken.jpg", {}, "is not a picture"),
        ("broken.mp4", {}, "is not a video"),
        ("photos", {"output": Path("one.jpg")}, "there are 2 sources"),
        ("photos", {"output": Path("photos")}, "would overwrite"),
        ("clip.avi", {"output": Path("one.jpg")}, "cannot hold a video"),
        ("photos", {"threshold": 25}, "--threshold is 25, but must be from 0 to 1"),
        ("photos", {"repeat": 0}, "must be 1 or more"),
    ],
)
def test_mistakes_are_explained(detect, source, options, message):
    with pytest.raises(KilnError, match=message):
        detect(source, **options)


def test_drawing_keeps_boxes_and_tags_in_view():
    picture = np.zeros((200, 300, 3), np.uint8)
    drawn = draw(picture, [Detection(0, 0.9, (-1e15, -50, 2e15, 200))], ["wide"]).any(axis=2)
    assert not picture.any()
    assert drawn[150].all() and drawn[:150, 0].all() and drawn[:150, -1].all()
    assert drawn[:12, :50].all()
    assert not drawn[30:145, 5:-5].any() and not drawn[155:].any()
    assert draw(picture[:1, :1], [Detection(0, 0.9, (0, 0, 1, 1))], ["tiny"]).any()


def test_labels_beyond_ascii_are_drawn_legibly():
    def drawn(label):
        return draw(SCENE, [Detection(0, 0.9, (20, 40, 50, 50))], [label])

    np.testing.assert_array_equal(drawn("vélo"), drawn("velo"))
    np.testing.assert_array_equal(drawn("自転車"), drawn("class 0"))


def test_labels_and_names_beyond_ascii_on_a_nano_with_a_c_locale(tmp_path):
    model = kits.demo_model()
    model = replace(model, spec=model.spec._replace(labels=tuple(f"形 é {index}" for index in range(5))))
    kit = kits.make_kit(tmp_path / "modèle", "jetson-nano", model=model)
    nano = tensorrt.machine(tmp_path / "nano", "nano")
    cv2.imwrite(str(tmp_path / "été.png"), SCENE)
    write_video(tmp_path / "été.avi", 1)
    kits.succeeds(kit / "compile", env=nano)
    printed = kits.succeeds(kit / "detect", "été.png", "été.avi", "-o", "dessiné", env=nano, cwd=tmp_path)
    assert "été.png: " in printed and "形 é" in printed
    assert (cv2.imread(str(tmp_path / "dessiné/été.png")) != SCENE).any()
    assert frames_and_rate(tmp_path / "dessiné/été.mp4") == (1, 12)


def test_a_closed_pipe_ends_detect_quietly(tmp_path):
    bundle = kits.make_kit(tmp_path / "bundle")
    write_video(tmp_path / "clip.avi", 3)
    result = kits.run(
        "sh", "-c", '"$0" clip.avi | true', bundle / "detect", env={"PYTHON": sys.executable}, cwd=tmp_path
    )
    assert result.stderr == ""


@pytest.mark.parametrize("top", [0, 100, 194])
@pytest.mark.parametrize("count", [2, 3])
def test_small_boxes_in_one_place_keep_their_own_tags(top, count):
    def tag_area(detections, colour):
        drawn = draw(np.zeros((200, 300, 3), np.uint8), detections, ["same"] * count)
        return (drawn[:, 60:] == colour).all(axis=2).sum()

    found = [Detection(class_id, 0.9, (40, top, 5, 5)) for class_id in range(count)]
    for each in found:
        colour = _colour(each.class_id)
        assert tag_area(found, colour) >= 0.85 * tag_area([each], colour) > 0

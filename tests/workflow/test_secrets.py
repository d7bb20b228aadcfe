"""What a build shows and shares holds no password, no place of the site, and no photo that the user withheld."""

import json

import cv2
import numpy as np
import pytest

from edgekiln.runtime.redaction import redacted
from edgekiln.store.urls import file_name, pin_key, public_url
from tests.support import steps
from tests.support.http_server import serving

PASSWORDS = ["tOp/sEcret", "tOp?sEcret", "tOp#sEcret", "tOp@sEcret", "1234/tOp/sEcret", "tOp:sEcret", "tOp%2FsEcret"]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("scheme", ["https", "ftp", "s3", "rtsp"])
def test_no_form_of_a_url_shows_its_password(scheme, password):
    url = f"{scheme}://me:{password}@example.org/best.weights?token=sEcret"
    for shown in (redacted(url), public_url(url), file_name(url) or ""):
        assert "tOp" not in shown and "sEcret" not in shown


def test_an_at_sign_in_a_path_is_no_password():
    url = "https://example.org/gh/me/models@v1/best.weights"
    assert redacted(url) == pin_key(url) == url


@pytest.mark.slow
@pytest.mark.parametrize("password", ["tOp/sEcret", "tOp%2FsEcret"])
def test_a_failed_download_leaves_its_password_nowhere(make, password):
    project = make({"one": {"device": "onnx"}})
    project.config["groups"] = {"nightly": ["one"]}
    with serving() as server:
        project.config["models"]["shapes"]["weights"] = server.url.replace("://", f"://me:{password}@") + "/w.weights"
        run = project.fail("nightly")
    assert ("%2F" if "/" in password else "404") in run.output and "sEcret" not in run.output
    written = [path for path in project.folder.rglob("*") if path.is_file() and path.name != "config.yaml"]
    assert [path for path in written if b"sEcret" in path.read_bytes()] == []


@pytest.mark.slow
def test_a_groups_page_names_no_folder_of_the_site(make):
    project = make({"one": {"device": "onnx"}})
    project.config["groups"] = {"nightly": ["one"]}
    project.config["models"]["shapes"]["weights"] = str(project.folder.parent / "private" / "gone.weights")
    project.fail("nightly")
    (row,) = json.loads(project.artifact("nightly/summary.json").read_text())["targets"]
    assert "gone.weights" in row["failure"]
    for name in ("summary.json", "index.html"):
        assert str(project.folder.parent) not in project.artifact(f"nightly/{name}").read_text()


def test_the_known_picture_can_be_another_than_the_users_own(make):
    chosen = {"own": None, "chosen": "logo.png", "generated": False}
    common = {"device": "onnx", "evaluation": {"dataset": "photos", "images": 4}}
    project = make(
        {name: common | ({} if value is None else {"known_picture": value}) for name, value in chosen.items()}
    )
    logo = cv2.imread(str(project.folder / "photos/00009.png"))
    cv2.imwrite(str(project.folder / "logo.png"), logo)
    photos = [cv2.imread(str(path)) for path in sorted(project.folder.glob("photos/*.png"))]
    origins = {}
    for name in chosen:
        steps.computed_by(project, name)
        known = cv2.imread(str(project.artifact(f"{name}/bundle/known/picture.png")))
        origins[name] = [
            n for n, photo in enumerate(photos) if np.array_equal(cv2.resize(photo, known.shape[1::-1]), known)
        ]
    assert origins["own"][0] < 4 and (origins["chosen"], origins["generated"]) == ([9], [])
    assert "the build's own photos" in project.artifact("own/bundle/README.md").read_text()

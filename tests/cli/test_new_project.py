"""`init`, `add` and `doctor`, run in this process."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.http_server import serving
from tests.support.needs import ROOT
from tests.support.new_project import MODEL, config


def install_tool(tmp_path, name, says=""):
    (tmp_path / "tools" / name).write_text(f"#!/bin/sh\necho {says}\n")
    (tmp_path / "tools" / name).chmod(0o755)


def test_a_new_project_names_no_path_of_this_machine(edgekiln, tmp_path):
    assert "  cd 'new one/a'\n" in edgekiln("init", "new one/a").output
    files = {str(file.relative_to("new one/a")): file for file in Path("new one/a").rglob("*") if file.is_file()}
    profiles = {"profiles/default/config.yaml", "profiles/slurm/config.yaml"}
    assert set(files) == {"Snakefile", "config.yaml", "config.schema.json", ".gitignore", *profiles}
    assert not [name for name, file in files.items() for path in (ROOT, tmp_path) if str(path) in file.read_text()]


def test_init_keeps_what_is_there(edgekiln):
    Path("config.yaml").write_text("# mine")
    Path("Snakefile").unlink()
    Path(".gitignore").unlink()
    Path(".gitignore").symlink_to("elsewhere")
    assert edgekiln("init").output.startswith("made  Snakefile\nkept  config.yaml\n")
    assert Path("config.yaml").read_text() == "# mine"
    assert Path(".gitignore").is_symlink()
    assert not Path("elsewhere").exists()
    assert "cannot be made" in edgekiln("init", "shapes.cfg", status=1).output


def test_add_writes_a_kv260_target_and_notices_the_labels(edgekiln):
    before = Path("config.yaml").read_text().splitlines()
    run = edgekiln("add", *MODEL, "--names", Path("shapes.names").absolute(), "--pictures", "photos/")
    assert run.output.endswith("\n  snakemake --cores 4 kv260_shapes_kit\n")
    assert {key: value for key, value in config().items() if value} == {
        "models": {"shapes": {"cfg": "shapes.cfg", "weights": "shapes.weights", "names": "shapes.names"}},
        "datasets": {"shapes_pictures": {"images": "photos", "labels": "photos"}},
        "targets": {
            "kv260_shapes": {"model": "shapes", "device": "kv260", "calibration": {"dataset": "shapes_pictures"}}
        },
    }
    assert [line for line in Path("config.yaml").read_text().splitlines() if not line.startswith(" ")] == before


@pytest.mark.parametrize("pictures", ["photos", "photos.zip", "train.txt"])
@pytest.mark.parametrize("labelled", [True, False])
def test_labels_beside_the_pictures_of_any_kind_of_set(edgekiln, pictures, labelled):
    for file in [] if labelled else sorted(Path("photos").glob("*.txt"))[1:]:
        file.unlink()
    shutil.make_archive("photos", "zip", "photos")
    Path("train.txt").write_text("".join(f"{file}\n" for file in Path("photos").glob("*.png")))
    edgekiln("add", *MODEL, "--pictures", pictures, "--device", "onnx")
    assert config()["datasets"]["shapes_pictures"] == {"images": pictures} | ({"labels": pictures} if labelled else {})
    assert config()["targets"]["onnx_shapes"]["evaluation"] == {"dataset": "shapes_pictures"}


def test_a_second_target_shares_the_model_and_a_repeat_changes_nothing(edgekiln):
    edgekiln("add", *MODEL, "--pictures", "photos", "--size", 192, 128)
    second = ["add", *MODEL, "--pictures", "photos", "--size", 192, 128, "--device", "rtx", "--precision", "int8"]
    edgekiln(*second)
    before = Path("config.yaml").read_bytes()
    assert json.loads(edgekiln(*second, "--json").output)["command"] == "snakemake --cores 4 rtx_shapes_int8"
    assert Path("config.yaml").read_bytes() == before
    assert (list(config()["models"]), list(config()["targets"])) == (["shapes"], ["kv260_shapes", "rtx_shapes_int8"])


def test_paths_start_from_the_config_and_the_command_from_here(edgekiln, tmp_path):
    install_tool(tmp_path, "vai_c_tensorflow")
    shutil.copy("shapes.cfg", "my modèl.cfg")
    edgekiln("init", "a b")
    run = edgekiln("add", "my modèl.cfg", "shapes.weights", "--pictures", "photos", "-C", "a b")
    assert run.output.endswith("\n  cd 'a b' && snakemake --cores 4 kv260_my_mod_l\n")
    models = yaml.safe_load(Path("a b/config.yaml").read_text())["models"]
    assert models == {"my_mod_l": {"cfg": "../my modèl.cfg", "weights": "../shapes.weights"}}


def test_a_url_is_fetched_once_and_its_checksum_recorded(edgekiln, tmp_path):
    weights = Path("shapes.weights").read_bytes()
    digest = hashlib.sha256(weights).hexdigest()
    with serving() as server:
        page = server.add("/login", b"<!doctype html><p>Sign in")
        assert "HTML page" in edgekiln("add", "shapes.cfg", page, "--device", "onnx", status=1).output
        url = server.add("/best.weights", weights)
        edgekiln("add", "shapes.cfg", url, "--device", "onnx")
    assert config()["models"]["shapes"]["weights"] == {"url": url, "sha256": digest}
    assert (tmp_path / "home/cache/downloads" / digest).read_bytes() == weights
    assert not Path("edgekiln.lock").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("shapes.cfg shapes.weight --device onnx", "Did you mean 'shapes.weights'?"),
        ("shapes.cfg cut.weights --device onnx", "cut.weights has 5,000 bytes"),
        ("shapes.weights shapes.cfg --device onnx", "shapes.weights"),
        ("shapes.cfg photos --device onnx", "WEIGHTS: photos is a folder"),
        ("shapes.cfg nonsense:///w --device onnx", "expected an address"),
        ("tanh.cfg shapes.weights --pictures photos", "tanh"),
        ("MODEL", "Add --pictures FOLDER"),
        ("MODEL --device onnx --labels photos", "--labels needs --pictures"),
        ("shapes.cfg --device onnx", "edgekiln add CFG WEIGHTS"),
        ("best.onnx photos --device onnx", "'photos' follows it"),
        ("MODEL --device onnx --mean 127.5", "--mean is for an ONNX model"),
        ("best.onnx --device onnx --std 127,5", "--std: found '127,5', and expected one number or three"),
        ("MODEL --data photos --pictures photos", "Give it alone"),
        ("MODEL --data shapes.names", "is not a data.yaml, a folder, or a zip"),
        ("MODEL --pictures config.yaml", "A data.yaml goes after --data"),
        ("MODEL --pictures photos --match-names", "Add --data"),
        ("MODEL --pictures profiles", "no pictures"),
        ("MODEL --pictures broken", "a.jpg"),
        ("MODEL --pictures photos --labels wrong", "have class 9"),
        ("MODEL --device kv26", "Did you mean 'kv260'?"),
        ("MODEL --device onnx --overlay smartcam", "means nothing for onnx"),
        ("MODEL --pictures photos --fingerprint 0x1", "0x1"),
        ("MODEL --device onnx --name a/b", "a name of ASCII letters"),
        ("MODEL --device onnx --name taken", "a different models.taken"),
        ("MODEL --device onnx --name demo_shapes", "a different models.demo_shapes"),
        ("MODEL --device onnx --target taken", "Choose another name with --target"),
        ("MODEL --device onnx --target taken_kit", "another target's kit"),
        ("MODEL --device onnx --project photos", "edgekiln init"),
    ],
)
def test_bad_input_leaves_the_config_alone(edgekiln, arguments, said):
    before = "models:\n  taken: {cfg: a, weights: b}\ntargets:\n  taken: {model: taken, device: rtx}\n"
    Path("config.yaml").write_text(before)
    Path("cut.weights").write_bytes(Path("shapes.weights").read_bytes()[:5000])
    Path("tanh.cfg").write_text(Path("shapes.cfg").read_text().replace("=leaky", "=tanh", 1))
    for name, text in (("broken/a.jpg", "no picture"), ("wrong/00004.txt", "9 0.5 0.5 0.1 0.1")):
        Path(name).parent.mkdir()
        Path(name).write_text(text)
    assert said in edgekiln("add", *arguments.replace("MODEL", " ".join(MODEL)).split(), status=1).output
    assert Path("config.yaml").read_text() == before


def examine(edgekiln, status=0):
    found = json.loads(edgekiln("doctor", "--json", status=status).output)
    assert found["ok"] == (status == 0)
    return {each["name"]: each for part in ("machine", "toolchains", "targets") for each in found[part]}


def test_doctor_says_what_can_be_built_and_why_not(edgekiln, tmp_path):
    Path("config.yaml").write_text(
        "models: {m: {cfg: shapes.cfg, weights: shapes.weights}, lost: {cfg: shapes.cfg, weights: gone.weights}}\n"
        "targets: {lost: {model: lost, device: onnx}, nano: {model: m, device: jetson-nano, toolchain: box}}\n"
        "toolchains: {box: {run: podman, image: mine}, here: {run: local}}"
    )
    found = examine(edgekiln)
    bad = {"vai_c_tensorflow", "vai_q_tensorflow", "TensorRT", "box", "lost", "nano"}
    assert {name for name, each in found.items() if not each["ok"] and not name.startswith("demo_")} == bad
    assert not found["demo_kv260"]["ok"] and found["demo_kv260_kit"]["ok"]
    assert {"here", "nano_kit", "demo_kv260_kit"} < found.keys()
    assert "gone.weights does not exist" in found["lost"]["detail"]
    assert "podman" in found["nano"]["detail"]
    assert "the first build installs one" in found["conda"]["detail"]
    assert "docker pull" in edgekiln("doctor").output
    assert not (tmp_path / "home").exists()


def test_doctor_finds_the_users_tools(edgekiln, tmp_path):
    install_tool(tmp_path, "vai_c_tensorflow")
    install_tool(tmp_path, "conda", "conda 25.1.0")
    found = examine(edgekiln)
    assert found["conda"]["detail"] == str(tmp_path / "tools/conda")
    assert [found[name]["ok"] for name in ("vai_c_tensorflow", "vai_q_tensorflow", "demo_kv260")] == [True, False, True]


def test_doctor_fails_where_nothing_could_be_built(edgekiln, monkeypatch, tmp_path):
    Path("config.yaml").write_text("modles: {}")
    monkeypatch.setenv("EDGEKILN_HOME", str(tmp_path / "my home"))
    monkeypatch.setenv("EDGEKILN_CACHE", "shapes.cfg/cache")
    found = examine(edgekiln, status=1)
    assert "Did you mean 'models'?" in found["config"]["detail"]
    assert [found[name]["ok"] for name in ("conda", "home", "cache", "config")] == [False, True, False, False]


def test_init_can_write_a_nightly_workflow(edgekiln):
    edgekiln("init")
    assert not Path(".github").exists()
    edgekiln("init", "--nightly")
    (job,) = yaml.safe_load(Path(".github/workflows/nightly.yml").read_text())["jobs"].values()
    commands = [step["run"] for step in job["steps"] if "run" in step]
    assert any(each.startswith("snakemake --cores all nightly") for each in commands)
    assert not any("${{" in each or "./run" in each for each in commands)

"""config.yaml: what it accepts, and what it says of mistakes."""

import pytest

from edgekiln.config.targets import Evaluation
from edgekiln.errors import KilnError
from edgekiln.plan.project import Project
from tests.support.needs import ROOT

GOOD = """\
models:
  m: {cfg: m.cfg, weights: training/m.weights}
datasets:
  street: {images: photos/}
targets:
  board:  # a comment
    model: m
    device: kv260
    fingerprint: 0x101000017010406
    calibration: {dataset: street, images: 100}
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
    return Project([tmp_path / "config.yaml"])


def mistakes(tmp_path, text):
    with pytest.raises(KilnError) as caught:
        load(tmp_path, text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (GOOD, "utf-8"),
        (GOOD.replace("\n", "\r\n"), "utf-8-sig"),
        (GOOD.replace("\n", "\r\n"), "utf-16"),
        ("---\n" + GOOD.replace("model: m", "model:\tm  ") + "groups:\n\n\n", "utf-8"),
    ],
)
def test_saved_any_way_it_means_the_same(tmp_path, text, encoding):
    config = load(tmp_path, text, encoding).config
    assert config.models["m"].weights.path == str(tmp_path / "training" / "m.weights")
    assert config.targets["board"].fingerprint == 0x101000017010406
    assert config.targets["board"].calibration.images == 100


def test_all_mistakes_come_together_with_their_place_and_a_suggestion(tmp_path):
    text = mistakes(
        tmp_path,
        """\
models:
  yolov4: {cfg: {url: "https://example.org/a.cfg", sha256: abc}, wieghts: a.weights}
  other: {cfg: config.yml, weights: config.yaml}
targets:
  a: {model: yolo4, device: kv26}
  b: {model: yolov4, device: jetson-nano, precision: int8, overlay: smartcam}
  c: {model: yolov4, board: kv260}
  d: {model: yolov4, device: kv260, quantizer: vai_q}
groups:
  nightly: [a, bb]
""",
    )
    for expected in (
        "models.yolov4.cfg.sha256 (config.yaml, line 2): found 'abc', and expected 64 hexadecimal digits.",
        "models.yolov4.wieghts (config.yaml, line 2): there is no such key. Did you mean 'weights'?",
        "config.yml does not exist. Did you mean 'config.yaml'?",
        "targets.a.model (config.yaml, line 5): there is no model 'yolo4'. Did you mean 'yolov4'?",
        "there is no device 'kv26'. Did you mean 'kv260'?",
        "targets.b.precision (config.yaml, line 6): jetson-nano has no int8.",
        "targets.b.overlay (config.yaml, line 6): this key means nothing for jetson-nano.",
        "targets.c.board (config.yaml, line 7): there is no such key. Did you mean 'device'?",
        "targets.d.calibration (config.yaml, line 8): int8 is fitted on your pictures.",
        "targets.d.quantizer (config.yaml, line 8): found 'vai_q'",
        "groups.nightly[1] (config.yaml, line 10): there is no target 'bb'.",
    ):
        assert expected in text
    assert "11 mistakes" in text


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (("    model", "\tmodel"), "line 7: this is not valid YAML"),
        (("    model", "\tmodel"), "The line has a tab"),
        (("    device: kv260", "    device: kv260\n    device: onnx"), "written twice, first on line 8"),
        (("0x101000017010406", "101000017010406"), "with its 0x"),
        (("    device: kv260", "    device: kv260\n    overlay: vitis-3.0"), "a fingerprint says it all"),
        (("    device: kv260", "    device: kv260\n    tuning: 8"), "expected auto, false or a number of pictures"),
        (("    device: kv260", "    device: kv260\n    tuning: true"), "expected auto, false or a number of pictures"),
        (("    device: kv260", "    device: kv260\n    replace_mish: no\n    tuning: 4000"), "nothing to tune"),
        (("    device: kv260", "    device: kv260\n    quantizer: vai_q_tensorflow\n    split_heads: on"), "splits no"),
        (("  board:", "  read_darknet:"), "already the name of one of the workflow's rules"),
        (("  board:", "  my board:"), "expected a name of ASCII letters"),
        (("images: 100", "images: lots"), "targets.board.calibration.images (config.yaml, line 10): found 'lots'"),
        (("m.cfg", "sftp://user:secret@host/m.cfg"), "starts with http"),
        (("m.cfg", "['https://user:secret@host/m.cfg', 'https://host/m?secret']"), "expected keys with values"),
        (("m.cfg", "{path: 'https://user:secret@host/m.cfg'}"), "takes an address under `url`"),
        (("m.cfg", "{url: 'https://host/m.cfg', md5: 'https://user:secret@host/md5'}"), "32 hexadecimal digits"),
        (("dataset: street", "dataset: 'https://user:secret@host/a.zip'"), "there is no data set 'https://...'"),
        (("targets:", "groups: {board_kit: [board]}\ntargets:"), "already the name of another target's kit"),
        (("targets:", "toolchains: {nano: {run: ssh}}\ntargets:"), "`run: ssh` needs `host`"),
        (("targets:", "groups: {weekly: board}\npublish: out\ntargets:"), "there is no group 'nightly'"),
        (("model: m", "model:\xa0m"), "has a no-break space"),
        (("targets:", "loop: &a [*a]\ntargets:"), "Does an alias loop?"),
        ((GOOD, "- a list"), "must hold keys such as `models:`"),
        ((GOOD, "targets: [a]"), "expected keys with values"),
    ],
)
def test_a_mistake_is_named(tmp_path, change, expected):
    text = mistakes(tmp_path, GOOD.replace(*change))
    assert expected in text
    assert "secret" not in text


def test_a_checksum_of_digits_stays_text(tmp_path):
    source = f"{{url: 'https://example.org/m.cfg', sha256: {'0' * 63}1}}"
    assert load(tmp_path, GOOD.replace("m.cfg", source)).config.models["m"].cfg.sha256 == "0" * 63 + "1"


def test_each_file_has_its_own_folder_and_a_later_source_replaces_an_earlier(tmp_path):
    (tmp_path / "mine.yaml").write_text("models: {yolov4: {weights: {path: my.weights}}}")
    model = Project([ROOT / "config.yaml", tmp_path / "mine.yaml"]).config.models["yolov4"]
    assert (model.weights.path, model.weights.sha256) == (str(tmp_path / "my.weights"), None)
    assert model.size == [416, 416]


def test_a_project_that_has_its_own_demo_keeps_it(tmp_path):
    assert "demo_rtx" in load(tmp_path, GOOD).names
    assert load(tmp_path, GOOD.replace("board:", "demo:")).names == ["demo", "demo_kit"]


def test_the_stock_config_pins_all_it_can_and_keeps_its_two_sets_apart():
    project = Project([ROOT / "config.yaml"])
    assert not project.faults
    sections = [*project.config.models.values(), *project.config.datasets.values()]
    sources = [value for section in sections for _, value in section if getattr(value, "addresses", None)]
    assert [source.name for source in sources if not source.sha256] == ["yolov4-leaky-416.weights"]
    for target in project.config.targets.values():
        assert not target.calibration or target.evaluation.skip >= target.calibration.images
    assert project.config.targets["kv260_yolov4"].evaluation.max_loss == 8


@pytest.mark.parametrize(("word", "is_on"), [("true", True), ("Yes", True), ("false", False), ("off", False)])
def test_the_gate_is_turned_on_as_it_is_turned_off(tmp_path, word, is_on):
    evaluation = load(tmp_path, f"{GOOD}    evaluation: {word}").config.targets["board"].evaluation
    assert evaluation == (Evaluation() if is_on else None)


def test_only_the_names_of_rules_are_reserved(tmp_path):
    assert "runner" in load(tmp_path, GOOD.replace("board:", "runner:")).names
    assert "one of the workflow's rules" in mistakes(tmp_path, GOOD.replace("board:", "pack_kit:"))


@pytest.mark.parametrize(
    ("written", "read"), [("4000", 4000), ("'4000'", 4000), ("4_000", 4000), ("Auto", "auto"), ("off", 0), ("0", 0)]
)
def test_tuning_is_read_as_people_write_it(tmp_path, written, read):
    assert load(tmp_path, f"{GOOD}    tuning: {written}\n").config.targets["board"].tuning == read


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("fingerprint:0x101000017010406", "Write `fingerprint: ` with a colon and a space"),
        ("evaluation: {max_loss:0.5}", "Write `max_loss: ` with a colon and a space"),
        ("evaluation: {max_loss=0.5}", "Write `max_loss: ` with a colon and a space"),
        ("evaluation: {images: 1,000}", "In braces a comma ends a value"),
        ("evaluation: {max_loss: 0,5}", "In braces a comma ends a value"),
        ("evaluation: {max_los: }", "Did you mean 'max_loss'?"),
        ("evaluation: {val}", "evaluation.val (config.yaml, line 6): there is no such key"),
        ("toolchain:https://user:secret@host", "Write `toolchain: `"),
    ],
)
def test_a_slip_in_braces_is_never_dropped(tmp_path, settings, expected):
    text = f"{GOOD.partition('  board:')[0]}  t: {{model: m, device: kv260, calibration: street, {settings}}}"
    assert expected in mistakes(tmp_path, text)
    assert "secret" not in mistakes(tmp_path, text)


@pytest.mark.parametrize(
    ("below", "above", "expected"),
    [
        ("street", "{max_loss: 0.5}", Evaluation(dataset="street", max_loss=0.5)),
        ("{dataset: street}", "{max_loss: 0.5}", Evaluation(dataset="street", max_loss=0.5)),
        ("{max_loss: 0.5}", "street", Evaluation(dataset="street", max_loss=0.5)),
        ("{dataset: street, max_loss: 0.5}", "true", Evaluation(dataset="street", max_loss=0.5)),
        ("{dataset: street, max_loss: 0.5}", "{max_loss: null}", Evaluation(dataset="street")),
        ("false", "street", Evaluation(dataset="street")),
        ("street", "off", None),
    ],
)
def test_an_overlay_means_the_same_with_a_shorthand(tmp_path, below, above, expected):
    load(tmp_path, f"{GOOD}    evaluation: {below}")
    (tmp_path / "over.yaml").write_text(f"targets: {{board: {{evaluation: {above}}}}}")
    assert Project([tmp_path / "config.yaml", tmp_path / "over.yaml"]).config.targets["board"].evaluation == expected


def test_every_shorthand_is_merged_and_an_entry_may_be_named_like_a_sources_key(tmp_path):
    load(tmp_path, GOOD + "groups: {weekly: board}\npublish: {to: out, groups: weekly}")
    overlay = {
        "models": {"m": {"weights": {"sha256": "0" * 64}}},
        "datasets": {"street": {"labels": "a.json"}, "path": "more"},
        "targets": {"board": {"calibration": "path"}},
        "publish": "s3://bucket",
    }
    config = Project([tmp_path / "config.yaml"], overlay).config
    assert (config.models["m"].weights.file_name, config.models["m"].weights.sha256) == ("m.weights", "0" * 64)
    assert config.datasets["street"].images.path == str(tmp_path / "photos")
    assert (config.targets["board"].calibration.dataset, config.targets["board"].calibration.images) == ("path", 100)
    assert (config.publish.to, config.publish.groups) == ("s3://bucket", ["weekly"])


@pytest.mark.parametrize(
    ("evaluation", "expected"),
    [
        ("true", "names no pictures"),
        ("{max_loss: 0.5}", "names no pictures"),
        ("{dataset: street, min_ap50: 50}", "`evaluation.min_ap50` needs labels"),
        ("{dataset: street, max_drop: 0}", "`evaluation.max_drop` needs labels"),
        ("{dataset: street, max_ap_loss: 1}", "`evaluation.max_ap_loss` needs labels"),
    ],
)
def test_a_gate_that_is_asked_for_and_cannot_judge_stops_its_own_target(tmp_path, evaluation, expected):
    faults = load(tmp_path, f"{GOOD}  pc: {{model: m, device: onnx, evaluation: {evaluation}}}").faults
    assert list(faults) == ["pc"] and expected in faults["pc"]

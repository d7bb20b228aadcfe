"""The JSON Schema and the reference page, against the models that they are made from."""

import jsonschema
import pytest
import yaml

from edgekiln.config.reference import json_schema, refresh_page
from edgekiln.plan.project import Project
from tests.support import docs
from tests.support.needs import ROOT

VALIDATOR = jsonschema.Draft202012Validator(json_schema())


def mistakes(text):
    return [error.json_path for error in VALIDATOR.iter_errors(yaml.safe_load(text))]


def test_the_page_has_not_drifted():
    page = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    assert page == refresh_page(page), "run: python -m edgekiln.config.reference docs/config.md"


def test_the_schema_is_a_valid_one():
    VALIDATOR.check_schema(json_schema())


@pytest.mark.parametrize("file", ["config.yaml", "demo/config.yaml", "scripts/edgekiln/project/templates/config.yaml"])
def test_our_own_configs_fit(file):
    assert mistakes((ROOT / file).read_text()) == []


@pytest.mark.parametrize(
    "text",
    [
        *docs.blocks("docs/config.md", "yaml"),
        "models: {m: {cfg: a, weights: {urls: 'http://h/w', sha256: null}, names: , size: }}\ndatasets: {d: photos}\n"
        "targets: {t: {model: m, device: kv260, calibration: d, evaluation: d, replace_mish: false}}\n"
        "groups: {g: t}\npublish: {to: out, groups: g}",
    ],
    ids=["the page's example", "every shorthand"],
)
def test_what_the_build_accepts_fits(text, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    assert Project([tmp_path / "config.yaml"]).config.targets
    assert mistakes(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "model: {}",
        "models: {m: {cfg: a}}",
        "models: {m: {cfg: a, weights: {link: b}}}",
        "models: {m: {cfg: a, weights: b, size: [416]}}",
        "targets: {t: {model: m, device: kv26}}",
        "targets: {t: {model: m, device: onnx, evaluation: 3}}",
        "toolchains: {t: {run: lxc}}",
    ],
)
def test_editors_are_shown_mistakes(text):
    assert len(mistakes(text)) == 1

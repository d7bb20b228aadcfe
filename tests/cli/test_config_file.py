"""Adding entries to a config that people wrote in many styles."""

import codecs
import difflib

import pytest
import yaml

from edgekiln.errors import KilnError
from edgekiln.project.config_file import add_entries

NEW = {
    "models": {"new": {"cfg": "a: #b é.cfg", "weights": "null", "size": [32, 64]}},
    "targets": {"t": {"model": "new"}},
}
LAYOUTS = {
    "empty": "",
    "comments alone": "# nothing yet",
    "empty sections": "models:   # mine\n\n# next\ntargets:\n",
    "nulls": "models: ~\ntargets: null # none\n",
    "four spaces": "---\nmodels:\n    old:\n        cfg:  'x' # y\n        size:\n        - 1\n        - 2\n# end\n",
    "no last line end": "targets:\n  old: {model: m,\n    device: onnx}",
    "flow": "models: {}\ntargets: { old: {fingerprint: 0x10} }\n",
    "json": '{"models": {"old": {"cfg": "x"}}}',
    "aliases": "models:\n  old: &old {cfg: x}\n  same: *old\n\ngroups:\n  g: [a]\n",
    "empty last value": "models:\n  old:\n    names:\n\n# about targets\ntargets:\n",
    "block text": "models:\n  old:\n    cfg: >-\n      x\ngroups: {}\n",
    "document end": "models:\n  old: {cfg: x}\n...\n",
    "indented": "  models:\n  groups: {}\n",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_entries_are_added_and_the_rest_stays(layout, newline, tmp_path):
    file, before = tmp_path / "config.yaml", LAYOUTS[layout].replace("\n", newline)
    file.write_bytes(before.encode())
    add_entries(file, NEW)
    after = file.read_bytes().decode()
    old = yaml.safe_load(before) or {}
    assert yaml.safe_load(after) == old | {key: (old.get(key) or {}) | NEW[key] for key in NEW}
    remaining = iter(after)
    assert all(character in remaining for character in before.replace("~", "").replace("null", ""))
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in before else 0)


def test_an_entry_goes_before_the_next_sections_comment(tmp_path):
    file, before = tmp_path / "config.yaml", "models:\n  old: {cfg: x}  # mine\n\n# about targets\ntargets:\n"
    file.write_text(before)
    add_entries(file, {"models": {"new": {"cfg": "y"}}})
    changes = difflib.ndiff(before.splitlines(), file.read_text().splitlines())
    assert list(changes)[1:5] == ["    old: {cfg: x}  # mine", "+   new:", "+     cfg: y", "  "]


@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
def test_the_encoding_the_mode_and_a_link_stay(mark, encoding, tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "config.yaml"
    real.write_bytes(mark + "# é\nmodels:\n".encode(encoding))
    real.chmod(0o640)
    link.symlink_to(real)
    add_entries(link, {"models": {"m": {"cfg": "ü"}}})
    assert real.read_bytes() == mark + "# é\nmodels:\n  m:\n    cfg: ü\n".encode(encoding)
    assert (real.stat().st_mode & 0o777, sorted(tmp_path.iterdir())) == (0o640, [link, real])


def test_a_section_that_another_shares_is_left_to_the_user(tmp_path):
    file, before = tmp_path / "config.yaml", "models: &both {old: x}\ntargets: *both\n"
    file.write_text(before)
    with pytest.raises(KilnError, match=r"Add this by hand:\n\nmodels:\n  new:"):
        add_entries(file, NEW)
    assert file.read_text() == before

"""Another kind of file as a model's `names`."""

import pytest

from edgekiln.errors import KilnError
from edgekiln.sources.names import read_names


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("classes = 3\nnames = obj.names\nbackup = runs/", "a Darknet .data file.*`names =` line"),
        ("train: a\nnc: 3\nnames: [a, b, c]", "a data.yaml"),
        ("nc: 3\nbackbone: []\nhead: []", "the YAML description of a network"),
        ("[net]\nwidth=32\nheight=32", "a Darknet cfg"),
        ("obj/1.jpg\nobj/2.JPG\nobj/3.png", "a list of pictures"),
        ("0 0.5 0.5 0.1 1\n" * 3, "the YOLO labels of one picture"),
        ('[\n"a", "b", "c"\n]', "a JSON file"),
        ('{\n"0": "a"\n}', "a JSON file"),
        ("item {\n  id: 1 name: 'a'\n}", "a label map"),
        ("# label:color_rgb:parts:actions\na:0,0,0::\nb:0,0,1::\nc:0,1,0::", "a label map"),
        ("<!DOCTYPE html>\n<p>\nSign in", "a web page"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_is_called_what_it_is_even_if_it_has_a_line_for_each_class(tmp_path, text, said, encoding):
    (tmp_path / "file").write_text(text, encoding, newline="\r\n")
    with pytest.raises(KilnError, match=f"^mine is {said}"):
        read_names(tmp_path / "file", "mine", 3, "")


@pytest.mark.parametrize(
    "names",
    [("train", "names", "classes"), ("0", "1", "2"), ("[", "{", "="), ("<", "a=b", "a.jpg"), ("BMW", "P5", "item")],
)
def test_odd_class_names_are_still_names(tmp_path, names):
    (tmp_path / "file").write_text("\n".join(names))
    assert read_names(tmp_path / "file", "mine", 3, "") == names

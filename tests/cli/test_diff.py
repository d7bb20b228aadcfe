from tests.support.command import DPU_KIT, ONNX_BUNDLE, edgekiln, reseal, step, unpack


def test_a_folder_is_the_same_as_its_archive(tmp_path):
    said = edgekiln("diff", ONNX_BUNDLE, unpack(ONNX_BUNDLE, tmp_path))
    assert (said.status, said.out) == (0, "They are the same.\n")


def test_each_change_is_in_its_section_and_nothing_else_is(tmp_path):
    def edit(manifest):
        step(manifest, "read_darknet")["inputs"]["weights"] = "f" * 64
        manifest["provenance"]["config"]["targets"]["tiny_onnx"]["evaluation"]["max_loss"] = 3
        manifest["provenance"]["edgekiln"]["version"] = "9.0"
        manifest["accuracy"]["shipped"]["ap50"] = 55.5
        manifest["gates"][0]["state"] = "failed"
        manifest["rewrites"].append({"name": "fold", "exact": False})

    other = unpack(ONNX_BUNDLE, tmp_path)
    (other / "labels.txt").write_text("other\n")
    said = edgekiln("diff", ONNX_BUNDLE, reseal(other, edit), "--json")
    assert said.status == 1
    assert {section: [each["name"] for each in found] for section, found in said.json["changes"].items()} == {
        "inputs": ["weights"],
        "settings": ["evaluation.max_loss"],
        "tools": ["edgekiln.version"],
        "rewrites": ["fold.exact"],
        "gates": ["parity.state"],
        "accuracy": ["shipped.ap50"],
        "files": ["labels.txt"],
    }
    assert "settings:\n  evaluation.max_loss: 100.0 -> 3\n" in edgekiln("diff", ONNX_BUNDLE, other).out


def test_a_change_that_has_no_section_still_counts(tmp_path):
    other = reseal(unpack(ONNX_BUNDLE, tmp_path), lambda manifest: step(manifest, "check_file").update(command="x"))
    assert list(edgekiln("diff", ONNX_BUNDLE, other, "--json").json["changes"]) == ["other"]


def test_two_targets_of_one_model_share_its_inputs():
    short, whole = edgekiln("diff", ONNX_BUNDLE, DPU_KIT).out, edgekiln("diff", ONNX_BUNDLE, DPU_KIT, "--all").out
    assert "device: onnx -> kv260" in whole and "calibration pictures: (none) -> 4" in whole
    assert "weights" not in whole and "--all shows" in short and "--all shows" not in whole


def test_a_damaged_bundle_is_trouble_and_not_a_difference(tmp_path):
    other = unpack(ONNX_BUNDLE, tmp_path)
    (other / "tiny_onnx.onnx").write_bytes(b"")
    said = edgekiln("diff", ONNX_BUNDLE, other)
    assert said.status == 2 and "changed: tiny_onnx.onnx" in said.err

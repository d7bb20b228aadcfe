"""What Snakemake answers before any job starts."""

from tests.support.http_server import serving
from tests.support.projects import copy_of_the_workflow, int8


def test_a_bare_snakemake_and_the_rule_list_show_every_name(make):
    project = make({"board": int8(), "pc": {"device": "onnx"}})
    project.config["groups"] = {"nightly": ["board_kit", "pc"]}
    for run in (project.build(), project.build("--list-target-rules")):
        assert {"board", "board_kit", "pc", "nightly", "demo"} <= set(run.output.split())
        assert "shapes for kv260, int8" in run.output
        assert "pc_kit" not in run.output
    assert not project.artifact("").exists()


def test_a_mistyped_target_gets_a_suggestion(make):
    assert "There is no target 'bord_kit'. Did you mean 'board_kit'?" in make({"board": int8()}).fail("bord_kit").ending


def test_config_mistakes_stop_the_build_together(make):
    ending = make({"a": {"device": "onx"}, "b": {"device": "onnx", "precison": "fp16"}}).fail("b").ending
    assert "targets.a.device" in ending
    assert "targets.b.precison" in ending


def test_a_missing_file_stops_only_the_targets_that_need_it(make):
    project = make({"board": int8(), "pc": {"device": "onnx"}})
    project.config["datasets"]["photos"]["images"] = "fotos"
    assert "datasets.photos.images: " in project.fail("board", "-n").ending
    assert "export_onnx" in project.build("pc", "-n").output


def test_with_no_toolchain_nothing_is_fetched_and_the_kit_is_offered(make):
    project = make({"board": int8(), "nano": {"device": "jetson-nano"}}, tools=False, conda=True)
    home = project.folder / "empty-home"
    with serving() as server:
        project.config["models"]["shapes"]["weights"] = server.add("/shapes.weights", b"")
        ending = project.fail("board", EDGEKILN_HOME=home).ending
        assert "docker pull xilinx/vitis-ai-cpu" in ending
        assert "board_kit stops before the compiler" in ending
        assert "nano_kit" in project.fail("nano", EDGEKILN_HOME=home).output
        assert not home.exists()  # not even conda was installed

        project.conda = False
        assert "compile_kit" in project.build("board", "--dry-run").output
        assert server.requests == []


def test_a_users_own_rule_is_known_beside_a_workflow_folder_of_a_similar_name(make, tmp_path):
    root = copy_of_the_workflow(tmp_path / "kiln")
    project = make({"pc": {"device": "onnx"}}, name="kiln-models", root=tmp_path / "kiln-models")
    rule = 'rule summarize:\n    output: "summary.txt"\n    shell: "touch {output}"\n'
    (project.folder / "Snakefile").write_text(f'include: "{root}/Snakefile"\n{rule}')
    project.build("summary.txt")
    assert (project.folder / "summary.txt").exists()

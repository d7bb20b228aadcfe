"""`edgekiln add`: check a model, and write it into config.yaml with a target."""

import re
import shlex
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgekiln.cli.init import ProjectFolder, change_folder
from edgekiln.cli.output import AsJson, print_json, print_table, say
from edgekiln.config.devices import DEVICES
from edgekiln.errors import KilnError

if TYPE_CHECKING:
    from edgekiln.plan.project import Project

_DATA, _ONNX = "Data", "ONNX models"  # headings in --help
_ARGUMENTS = {"onnx": "MODEL", "cfg": "CFG", "weights": "WEIGHTS", "names": "--names"}


def _option(text: str, metavar: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


def add(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX file or a Darknet cfg: a path or a URL.")],
    weights: Annotated[str | None, typer.Argument(metavar="[WEIGHTS]", help="After a cfg, its weights.")] = None,
    names: Annotated[str | None, _option("The class names, one a line, or a data.yaml or obj.data.", "FILE")] = None,
    size: Annotated[tuple[int, int] | None, _option("The input size, in place of the file's.", "WIDTH HEIGHT")] = None,
    name: Annotated[str | None, _option("The model's name. By default the file's.", "NAME")] = None,
    data: Annotated[
        str | None,
        _option("A data.yaml, obj.data, folder or zip: train calibrates, valid judges.", "PATH", _DATA),
    ] = None,
    pictures: Annotated[
        str | None, _option("In place of --data: a folder, archive or list. INT8 needs one of the two.", "PATH", _DATA)
    ] = None,
    labels: Annotated[
        str | None, _option("YOLO .txt files, COCO JSON or Pascal VOC XML, if they are not found.", "PATH", _DATA)
    ] = None,
    match_names: Annotated[
        bool,
        typer.Option(
            "--match-names", help="Take --data whose classes differ, and pair them by name.", rich_help_panel=_DATA
        ),
    ] = False,
    task: Annotated[str | None, _option("detect, classify or tensors. By default the graph's.", "NAME", _ONNX)] = None,
    color: Annotated[
        str | None, _option("The channels that it was trained on: rgb, bgr or gray.", "NAME", _ONNX)
    ] = None,
    mean: Annotated[
        str | None, _option("It gets (pixel - mean) / std, with pixels from 0 to 255.", "N[,N,N]", _ONNX)
    ] = None,
    std: Annotated[str | None, _option("By default 255, which gives values from 0 to 1.", "N[,N,N]", _ONNX)] = None,
    resize: Annotated[
        str | None, _option("stretch, letterbox, letterbox-top-left or center-crop.", "NAME", _ONNX)
    ] = None,
    device: Annotated[str, _option(f"One of {', '.join(DEVICES)}.", "NAME", "Target")] = "kv260",
    precision: Annotated[str | None, _option("fp32, fp16 or int8. By default the device's.", "NAME", "Target")] = None,
    overlay: Annotated[str | None, _option("DPU: vitis-2.5, vitis-3.0 or smartcam.", "NAME", "Target")] = None,
    fingerprint: Annotated[str | None, _option("DPU: as `xdputil query` shows it.", "0x...", "Target")] = None,
    target: Annotated[str | None, _option("The target's name. By default DEVICE_MODEL.", "NAME", "Target")] = None,
    project: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Check an ONNX or Darknet model, and write it into config.yaml with its data and a target.

    A URL is downloaded now, and its checksum is recorded. Run it again with another --device for a second target.
    If anything is wrong, config.yaml stays as it was.
    """
    from edgekiln.plan.project import CONFIG_FILE
    from edgekiln.project.addition import Addition, Request
    from edgekiln.project.given import GivenFile

    file = project.resolve() / CONFIG_FILE
    if not file.is_file():
        raise KilnError(f"There is no {file}. Start a project with `edgekiln init`, or name one with --project.")
    of_input = _stated(color=color, mean=_numbers(mean, "--mean"), std=_numbers(std, "--std"), resize=resize)
    _check_files(model, weights, [*_stated(task=task), *of_input])
    _check_data(data, pictures, labels, match_names)
    files = _stated(onnx=model, names=names) if weights is None else _stated(cfg=model, weights=weights, names=names)
    request = Request(
        model=name or _name_from(model),
        target=target,
        files={key: GivenFile.parse(text, _ARGUMENTS[key]) for key, text in files.items()},
        options=_stated(task=task, size=size and list(size), input=of_input or None),
        settings=_stated(
            device=device, precision=precision or None, overlay=overlay or None, fingerprint=fingerprint or None
        ),
        match_names=match_names,
        **{
            key: GivenFile.parse(text, f"--{key}")
            for key, text in _stated(data=data, pictures=pictures, labels=labels).items()
        },
    )
    addition = Addition(file, request)
    findings = addition.check()
    findings |= {"Device": DEVICES[device].caution} if DEVICES[device].caution else {}
    command = _next_command(addition.write(), addition.target, project)
    if as_json:
        return print_json({"model": request.model, "target": addition.target, "findings": findings, "command": command})
    print_table(findings.items())
    say(f"\n{project / CONFIG_FILE} has the target {addition.target}. Build it with:\n  {command}")
    return None


def _stated(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _check_files(model: str, weights: str | None, onnx_keys: list[str]) -> None:
    from edgekiln.sources.onnx.other_formats import advice_by_name

    suffix = _path_of(model).suffix.lower()
    if weights is None and suffix in (".cfg", ".weights"):
        raise KilnError("A Darknet model is two files. Give the cfg and then its weights: edgekiln add CFG WEIGHTS")
    if weights is None and suffix in (".yaml", ".yml", ".data"):
        raise KilnError(f"{_path_of(model).name} is not a model. Give the model first, and a data set after --data.")
    if weights is None and (advice := advice_by_name(_path_of(model).name if "://" in model else model)):
        raise KilnError(advice)
    if weights is not None and suffix == ".onnx":
        raise KilnError(
            f"An ONNX model is one file, but {_path_of(weights).name!r} follows it. A data set goes after --data, "
            "and several numbers are joined by commas, as in --mean 124,116,104."
        )
    if weights is not None and onnx_keys:
        raise KilnError(f"--{onnx_keys[0]} is for an ONNX model. A cfg says this itself, so leave it out.")


def _check_data(data: str | None, pictures: str | None, labels: str | None, match_names: bool) -> None:
    if data is not None and (pictures is not None or labels is not None):
        raise KilnError("--data finds the pictures and their labels itself. Give it alone, or --pictures in its place.")
    if labels is not None and pictures is None:
        raise KilnError("--labels needs --pictures, the pictures that they describe.")
    if match_names and data is None:
        raise KilnError("--match-names pairs the classes of --data with the model's. Add --data, or leave it out.")
    if pictures and _path_of(pictures).suffix.lower() in (".yaml", ".yml"):
        raise KilnError("--pictures takes a folder, an archive or a list. A data.yaml goes after --data.")


def _numbers(text: str | None, option: str) -> float | list[float] | None:
    if text is None:
        return None
    try:
        numbers = [float(word) for word in text.strip("[]()").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 3):
        raise KilnError(f"{option}: found {text[:80]!r}, and expected one number or three, as in 127.5 or 124,116,104.")
    plain = [int(number) if number.is_integer() else number for number in numbers]
    return plain if len(plain) > 1 else plain[0]


def _path_of(source: str) -> PurePosixPath:
    return PurePosixPath(re.split("[?#]", source)[0] if "://" in source else source)


def _name_from(model: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", _path_of(model).stem).strip("_.-")[:60] or "model"


def _next_command(project: "Project", target: str, folder: Path) -> str:
    """It stops at the kit where this machine lacks the vendor's tool."""
    from edgekiln.config.schema import KIT_SUFFIX
    from edgekiln.plan.checks import find_obstacle

    kit = target + KIT_SUFFIX
    goal = kit if project.config.targets[target].compiled and find_obstacle(project, target) else target
    snakefile = [] if (folder / "Snakefile").exists() else ["-s", str(project.root / "Snakefile")]
    command = shlex.join(["snakemake", *snakefile, "--cores", "4", goal])
    return command if folder.samefile(".") else f"{change_folder(folder)} && {command}"

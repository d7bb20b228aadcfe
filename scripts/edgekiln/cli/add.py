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


def _option(text: str, metavar: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


def add(
    cfg: Annotated[str, typer.Argument(help="The Darknet cfg: a path or a URL.")],
    weights: Annotated[str, typer.Argument(help="Its weights: a path or a URL.")],
    names: Annotated[str | None, _option("The class names, one a line.", "FILE")] = None,
    pictures: Annotated[str | None, _option("A folder, archive or list of pictures. INT8 needs them.", "PATH")] = None,
    labels: Annotated[
        str | None, _option("COCO JSON or Darknet .txt files, if not beside the pictures.", "PATH")
    ] = None,
    size: Annotated[tuple[int, int] | None, _option("The input size, in place of the cfg's.", "WIDTH HEIGHT")] = None,
    name: Annotated[str | None, _option("The model's name. By default the cfg's.", "NAME")] = None,
    device: Annotated[str, _option(f"One of {', '.join(DEVICES)}.", "NAME", "Target")] = "kv260",
    precision: Annotated[str | None, _option("fp32, fp16 or int8. By default the device's.", "NAME", "Target")] = None,
    overlay: Annotated[str | None, _option("DPU: vitis-2.5, vitis-3.0 or smartcam.", "NAME", "Target")] = None,
    fingerprint: Annotated[str | None, _option("DPU: as `xdputil query` shows it.", "0x...", "Target")] = None,
    target: Annotated[str | None, _option("The target's name. By default DEVICE_MODEL.", "NAME", "Target")] = None,
    project: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Check a Darknet model, and write it into config.yaml with its pictures and a target.

    A URL is downloaded now, and its checksum is recorded. Run it again with another --device for a second target.
    If anything is wrong, config.yaml stays as it was.
    """
    from edgekiln.plan.project import CONFIG_FILE
    from edgekiln.project.addition import Addition

    file = project.resolve() / CONFIG_FILE
    if not file.is_file():
        raise KilnError(f"There is no {file}. Start a project with `edgekiln init`, or name one with --project.")
    if labels and not pictures:
        raise KilnError("--labels needs --pictures, the pictures that they describe.")
    name = name or _name_from(cfg)
    target = target or "_".join(filter(None, [device, name, precision]))
    addition = Addition(
        file,
        name,
        target,
        sources={"cfg": cfg, "weights": weights, "names": names, "images": pictures, "labels": labels},
        size=size,
        settings={"device": device, "precision": precision, "overlay": overlay, "fingerprint": fingerprint},
    )
    findings = addition.check()
    command = _next_command(addition.write(), target, project)
    if as_json:
        return print_json({"model": name, "target": target, "findings": findings, "command": command})
    print_table(findings.items())
    say(f"\n{project / CONFIG_FILE} has the target {target}. Build it with:\n  {command}")
    return None


def _name_from(cfg: str) -> str:
    stem = PurePosixPath(re.split("[?#]", cfg)[0] if "://" in cfg else cfg).stem
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", stem).strip("_.-")[:60] or "model"


def _next_command(project: "Project", target: str, folder: Path) -> str:
    """It stops at the kit where this machine lacks the vendor's tool."""
    from edgekiln.config.schema import KIT_SUFFIX
    from edgekiln.plan.checks import find_obstacle

    kit = target + KIT_SUFFIX
    goal = kit if project.config.targets[target].compiled and find_obstacle(project, target) else target
    snakefile = [] if (folder / "Snakefile").exists() else ["-s", str(project.root / "Snakefile")]
    command = shlex.join(["snakemake", *snakefile, "--cores", "4", goal])
    return command if folder.samefile(".") else f"{change_folder(folder)} && {command}"

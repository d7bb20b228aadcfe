"""`edgekiln reproduce`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgekiln.cli.arguments import BundlePath, trouble_exits_with_2
from edgekiln.cli.output import AsJson, print_json, say
from edgekiln.errors import KilnError

if TYPE_CHECKING:
    from edgekiln.bundles.reproduction.attempt import Reproduction

_FROM_HELP = "A folder to search for the model's files and the pictures, at any depth. It may be repeated."
_COMPILE_HELP = "Redo only the compile, from the bundle's own graph. This runs the bundle's own compile script."
_LINES_SHOWN = 10


def reproduce(
    bundle: BundlePath,
    folders: Annotated[
        list[Path] | None, typer.Option("--from", metavar="FOLDER", help=_FROM_HELP, exists=True, file_okay=False)
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A config.yaml to take the toolchain from.", exists=True)
    ] = None,
    compile_only: Annotated[bool, typer.Option("--compile-only", help=_COMPILE_HELP)] = False,
    keep: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Build in this new folder, and keep it afterwards.")
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="How many to use. By default all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Build a kit or bundle again from its manifest, and compare.

    The cache of step outputs is off. Inputs are found by digest: in the --from folders, the mirrors and the cache of
    downloads, or at their URLs. The exit status is 0 if all that was compared is identical, 1 if a stage differs, and
    2 if the rebuild could not be done.
    """
    from edgekiln.bundles.opening import open_bundle
    from edgekiln.bundles.reproduction.attempt import rebuild, recompile
    from edgekiln.bundles.reproduction.scratch_project import ScratchProject, toolchain_for

    with trouble_exits_with_2(), open_bundle(bundle) as opened, _work_folder(keep) as scratch:
        toolchain = toolchain_for(opened.manifest, config) if config and opened.manifest["compiler"] else None
        project = ScratchProject(opened.manifest, toolchain, cores or len(os.sched_getaffinity(0)))
        outcome = recompile(project, opened, scratch) if compile_only else rebuild(project, folders or [], scratch)
    if as_json:
        difference = outcome.difference and outcome.difference._asdict()
        print_json({"identical": not difference, **vars(outcome), "difference": difference})
    else:
        say("\n".join(_report(project.name, outcome)))
    raise typer.Exit(1 if outcome.difference else 0)


@contextmanager
def _work_folder(keep: Path | None) -> Iterator[Path]:
    if keep is None:
        with tempfile.TemporaryDirectory(prefix="edgekiln-") as name:
            yield Path(name).resolve()
        return
    if keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise KilnError(f"{keep} is not an empty folder. Name a new one for --keep.")
    yield keep.resolve()


def _report(name: str, outcome: "Reproduction") -> Iterator[str]:
    if outcome.difference:
        stage, what, why = outcome.difference
        yield f"\n{name} differs, first at {stage}:"
        yield from (f"  {line}" for line in what[:_LINES_SHOWN])
        if len(what) > _LINES_SHOWN:
            yield f"  and {len(what) - _LINES_SHOWN} more"
        yield "Why:"
        yield from (f"  {line}" for line in why)
    else:
        yield f"\n{name} is identical" + (", as far as it could be compared." if outcome.not_compared else ".")
    if outcome.same:
        yield f"The same: {', '.join(outcome.same)}."
    for part, reason in outcome.not_compared.items():
        yield f"Not compared: {part}. {reason}"
    if outcome.other_code:
        yield outcome.other_code

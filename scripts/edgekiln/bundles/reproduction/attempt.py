"""One attempt to make a bundle again: the kit first, and if that is the same, the compile."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgekiln.bundles.manifests import RawManifest, RawRecord, stages
from edgekiln.bundles.opening import Bundle
from edgekiln.bundles.reproduction.finder import Finder
from edgekiln.bundles.reproduction.origin import install_command
from edgekiln.bundles.reproduction.recipe import Recipe
from edgekiln.bundles.reproduction.scratch_project import NoToolchainError, ScratchProject
from edgekiln.bundles.reproduction.stages import (
    Divergence,
    changed_outputs,
    compare_compiled,
    compare_kits,
    compare_steps,
    gate_stages,
)
from edgekiln.errors import KilnError
from edgekiln.plan.project import DEMO, workflow_root
from edgekiln.plan.recipe import describe_edgekiln

log = logging.getLogger(__name__)


@dataclass
class Reproduction:
    difference: Divergence | None = None
    same: list[str] = field(default_factory=list)
    not_compared: dict[str, str] = field(default_factory=dict)  # with the reason for each
    other_code: str | None = None  # what made the original, and how to install it


def rebuild(project: ScratchProject, folders: Sequence[Path], scratch: Path) -> Reproduction:
    original = project.original
    if not original.get("provenance"):
        raise KilnError("Its manifest has no provenance, so it cannot be rebuilt. The workflow did not make it.")
    outcome = Reproduction(other_code=_other_code(original, {}))
    try:
        kit = _rebuild_kit(project, folders, scratch / "kit", outcome)
        if kit and original.get("compiled"):
            _compile(project, kit, scratch, outcome)
    except NoToolchainError as error:
        outcome.not_compared[original["compiled"]["file"]] = str(error)
    except KilnError as error:
        raise KilnError("\n".join(filter(None, [str(error), outcome.other_code]))) from None
    return outcome


def recompile(project: ScratchProject, bundle: Bundle, scratch: Path) -> Reproduction:
    if not bundle.manifest.get("compiled"):
        raise KilnError("It holds no xmodel or engine, so there is no compile to redo. Leave out --compile-only.")
    outcome = Reproduction()
    _compile(project, bundle, scratch, outcome)
    return outcome


def _rebuild_kit(
    project: ScratchProject, folders: Sequence[Path], folder: Path, outcome: Reproduction
) -> Bundle | None:
    """The kit, if it is the same."""
    original, left_out = project.original, set[str]()
    log.info("Looking for the inputs of %s", project.name)
    recipe = Recipe(original, Finder([*folders, workflow_root() / DEMO], folder / "fetched"), folder / "inputs")
    if recipe.lost_gate:
        log.warning("Going on without the accuracy gate. %s", recipe.lost_gate)
        left_out = gate_stages(recipe.stages)
        lost = "the accuracy gate" + " and the known answer" * ("check_file" in left_out)
        outcome.not_compared[lost] = recipe.lost_gate
    if recipe.has_older_gates:
        left_out |= {"judge_gates"}
        outcome.not_compared["the gates' verdict"] = "The release that made it judged by other rules."
        if (original["device"], original["precision"]) == ("onnx", "fp16"):
            left_out |= {"check_file", "detect_shipped"}
            outcome.not_compared["the known answer"] = "That release ran an fp16 file without rounding its layers."
    records, kit = project.build_kit(folder, recipe.config)
    outcome.other_code = _other_code(original, records)
    other_release = original["provenance"]["edgekiln"] != describe_edgekiln(workflow_root())
    outcome.same += [
        name
        for name, record in recipe.stages.items()
        if name in records and name not in left_out and not changed_outputs(record, records[name], other_release)
    ]
    outcome.difference = compare_steps(recipe.stages, records, left_out, other_release)
    if outcome.difference:
        return None
    if kit is None:
        raise KilnError("The rebuild failed, for the reason above. The stages that finished gave the same results.")
    outcome.difference = compare_kits(original, kit.manifest, left_out, other_release)
    if outcome.difference:
        return None
    if other_release:
        outcome.not_compared["its README and programs"] = "They are edgekiln's own, and change between releases."
    outcome.same.append("its files")
    return kit


def _compile(project: ScratchProject, kit: Bundle, scratch: Path, outcome: Reproduction) -> None:
    compiled = project.original["compiled"]
    outcome.difference = compare_compiled(project.original, project.compile(scratch / "compile", kit))
    if not outcome.difference:
        how = "its instructions and parameters" if "digest" in compiled else "its inputs"
        outcome.same.append(f"{compiled['file']} (by {how})")


def _other_code(original: RawManifest, rebuilt: Mapping[str, RawRecord]) -> str | None:
    root = workflow_root()
    theirs, ours = original["provenance"]["edgekiln"], describe_edgekiln(root)
    if theirs != ours:
        made, this = (f"{each['version']} (commit {(each['commit'] or 'unknown')[:12]})" for each in (theirs, ours))
        return (
            f"It was made by edgekiln {made}, and this is {this}. To install that one, in a new virtual environment:\n"
            f"  {install_command(theirs, root)}"
        )
    edited = [name for name, each in stages(original).items() if rebuilt.get(name, each)["code"] != each["code"]]
    if edited:
        return (
            f"It names this commit of edgekiln, but the code of {edited[0]} differs: one of the two copies had edits "
            f"that were not committed. To install the commit as it is:\n  {install_command(theirs, root)}"
        )
    return None

"""One attempt to make a bundle again: the kit first, and if that is the same, the compile."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgekiln.cli.bundles import Bundle
from edgekiln.cli.manifests import Manifest, Record, stages
from edgekiln.cli.reproduction.finder import Finder
from edgekiln.cli.reproduction.origin import install_command
from edgekiln.cli.reproduction.recipe import Recipe
from edgekiln.cli.reproduction.stages import Difference, compare_compiled, compare_kits, compare_steps, gate_stages
from edgekiln.cli.reproduction.workshop import NoToolchainError, Workshop
from edgekiln.errors import KilnError
from edgekiln.plan.project import DEMO, workflow_root
from edgekiln.plan.recipe import describe_edgekiln

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    difference: Difference | None = None
    same: list[str] = field(default_factory=list)
    not_compared: dict[str, str] = field(default_factory=dict)  # with the reason for each
    other_code: str | None = None  # what made the original, and how to install it


def rebuild(workshop: Workshop, folders: Sequence[Path], scratch: Path) -> Outcome:
    original = workshop.original
    if not original.get("provenance"):
        raise KilnError("Its manifest has no provenance, so it cannot be rebuilt. The workflow did not make it.")
    outcome = Outcome(other_code=_other_code(original, {}))
    try:
        kit = _rebuild_kit(workshop, folders, scratch / "kit", outcome)
        if kit and original.get("compiled"):
            _compile(workshop, kit, scratch, outcome)
    except NoToolchainError as error:
        outcome.not_compared[original["compiled"]["file"]] = str(error)
    except KilnError as error:
        raise KilnError("\n".join(filter(None, [str(error), outcome.other_code]))) from None
    return outcome


def recompile(workshop: Workshop, bundle: Bundle, scratch: Path) -> Outcome:
    if not bundle.manifest.get("compiled"):
        raise KilnError("It holds no xmodel or engine, so there is no compile to redo. Leave out --compile-only.")
    outcome = Outcome()
    _compile(workshop, bundle, scratch, outcome)
    return outcome


def _rebuild_kit(workshop: Workshop, folders: Sequence[Path], folder: Path, outcome: Outcome) -> Bundle | None:
    """The kit, if it is the same."""
    original, left_out = workshop.original, set[str]()
    log.info("Looking for the inputs of %s", workshop.name)
    recipe = Recipe(original, Finder([*folders, workflow_root() / DEMO], folder / "fetched"), folder / "inputs")
    if recipe.lost_gate:
        log.warning("Going on without the accuracy gate. %s", recipe.lost_gate)
        left_out = gate_stages(recipe.stages)
        lost = "the accuracy gate" + " and the known answer" * ("check_file" in left_out)
        outcome.not_compared[lost] = recipe.lost_gate
    if recipe.has_older_gates:
        left_out |= {"judge_gates"}
        outcome.not_compared["the gates' verdict"] = "The release that made it judged by other rules."
    records, kit = workshop.build_kit(folder, recipe.config)
    outcome.other_code = _other_code(original, records)
    outcome.same += [
        name
        for name, record in recipe.stages.items()
        if name in records and name not in left_out and records[name]["outputs"] == record["outputs"]
    ]
    outcome.difference = compare_steps(recipe.stages, records, left_out)
    if outcome.difference:
        return None
    if kit is None:
        raise KilnError("The rebuild failed, for the reason above. The stages that finished gave the same results.")
    other_release = original["provenance"]["edgekiln"] != kit.manifest["provenance"]["edgekiln"]
    outcome.difference = compare_kits(original, kit.manifest, left_out, other_release)
    if outcome.difference:
        return None
    if other_release:
        outcome.not_compared["its README and programs"] = "They are edgekiln's own, and change between releases."
    outcome.same.append("its files")
    return kit


def _compile(workshop: Workshop, kit: Bundle, scratch: Path, outcome: Outcome) -> None:
    compiled = workshop.original["compiled"]
    outcome.difference = compare_compiled(workshop.original, workshop.compile(scratch / "compile", kit))
    if not outcome.difference:
        how = "its instructions and parameters" if "digest" in compiled else "its inputs"
        outcome.same.append(f"{compiled['file']} (by {how})")


def _other_code(original: Manifest, rebuilt: Mapping[str, Record]) -> str | None:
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

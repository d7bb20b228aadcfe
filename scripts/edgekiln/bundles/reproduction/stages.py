"""The first stage at which a rebuild parts from the original, and why."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from edgekiln.bundles.changes import Change, changes
from edgekiln.bundles.manifests import RawManifest, RawRecord
from edgekiln.records.layout import REPORT
from edgekiln.records.steps import EXPORT_FILE, CheckFile, JudgeGates
from edgekiln.runtime.bundle.manifest import STATEMENT

_CAUSES = {
    "inputs": "input",
    "settings": "setting",
    "code": "code digest",
    "environment": "environment",
    "libraries": "library version",
    "vendor_tool": "tool version",
    "cpu": "CPU",
}
_FLOATING_POINT = (
    "Its inputs, settings, code and environment are the same. That leaves floating point, which should round alike on "
    "any x86-64 CPU with AVX2. Please report this, with both CPUs and versions of glibc."
)
_ENGINE_INPUTS = ("tool", "version", "flags", "gpu", "machine")
_OF_THE_BUILD = ("provenance", "files", "compiled", "kind")
_OF_THE_GATES = ("gates", "judged_by", "accuracy")
_NOTES = (EXPORT_FILE, CheckFile.CHECKS, JudgeGates.VERDICT)
_OUR_OWN = ("README.md", "runtime/", "cpp/", "detect", "selftest", "compile")
_KNOWN_ANSWER = ("known/", "cpp/known_", "Unity/known_")  # how the names of its files start


class Divergence(NamedTuple):
    stage: str
    what: list[str]
    why: list[str]


def gate_stages(original: Mapping[str, RawRecord]) -> set[str]:
    """The stages that depend on the evaluation's pictures."""
    of_the_gate = {"select_pictures (evaluation)", "detect_float", "detect_shipped", "judge_gates"}
    # With no calibration, the sample picture is one of the evaluation's too.
    return of_the_gate if "select_pictures (calibration)" in original else of_the_gate | {"check_file"}


def compare_steps(
    original: Mapping[str, RawRecord],
    rebuilt: Mapping[str, RawRecord],
    left_out: Collection[str],
    other_release: bool = False,
) -> Divergence | None:
    """A step whose code or libraries changed, but whose outputs did not, is no difference."""
    for name, record in original.items():
        if (
            name in rebuilt
            and name not in left_out
            and (found := changed_outputs(record, rebuilt[name], other_release))
        ):
            return Divergence(name, list(map(str, found)), _causes(record, rebuilt[name]) or [_FLOATING_POINT])
    return None


def changed_outputs(original: RawRecord, rebuilt: RawRecord, other_release: bool) -> list[Change]:
    """Another release may word its notes differently. What they say of the model is compared in the manifest."""
    differing = changes(original["outputs"], rebuilt["outputs"])
    return [change for change in differing if not (other_release and change.name in _NOTES)]


def _causes(original: RawRecord, rebuilt: RawRecord) -> list[str]:
    # The rebuild is handed just the pictures that were chosen, so that step's inputs and settings always differ.
    keys = list(_CAUSES)[2:] if original["step"] == "select_pictures" else _CAUSES
    return [
        str(change._replace(name=f"{_CAUSES[key]} {change.name.partition('.')[2]}".strip()))
        for key in keys
        for change in changes({key: original.get(key)}, {key: rebuilt.get(key)})
    ]


def compare_kits(
    original: RawManifest, rebuilt: RawManifest, left_out: Collection[str], other_release: bool = False
) -> Divergence | None:
    """Every file, and all that the manifest says of the model. What it says of the build itself is bound to differ."""
    compiled = original.get("compiled") or {}
    not_compared = {STATEMENT, REPORT, *compiled.get("files", [compiled.get("file")])}
    not_compared |= {"README.md"} if left_out else set()  # it gives the gates' states
    prefixes = (*(_KNOWN_ANSWER if "check_file" in left_out else ()), *(_OUR_OWN if other_release else ()))
    skipped = (*_OF_THE_BUILD, *(_OF_THE_GATES if left_out else ()))

    def content(manifest: RawManifest) -> dict[str, Any]:
        files = {
            name: digest
            for name, digest in manifest["files"].items()
            if name not in not_compared and not name.startswith(prefixes)
        }
        return files | {"manifest": {key: value for key, value in manifest.items() if key not in skipped}}

    found = changes(content(original), content(rebuilt))
    found = [change for change in found if not (other_release and change.name.endswith(".summary"))]
    if not found:
        return None
    makers = changes(original["provenance"]["edgekiln"], rebuilt["provenance"]["edgekiln"])
    unchanged = "Every earlier stage gave the same. That leaves edits to edgekiln that were never committed."
    return Divergence("assemble_kit", list(map(str, found)), [f"edgekiln's {each}" for each in makers] or [unchanged])


def compare_compiled(original: RawManifest, rebuilt: RawManifest) -> Divergence | None:
    """An xmodel by its instructions and parameters. An engine's bytes never repeat, so it goes by what went in."""
    before, after = original["compiled"], rebuilt["compiled"]
    keys = ("tool", "version", "command") if "digest" in before else _ENGINE_INPUTS
    found = changes({key: before.get(key) for key in keys}, {key: after.get(key) for key in keys})
    why = [f"compiler's {change}" for change in found]
    if "digest" not in before:
        return Divergence("compile_kit", [f"{before['file']} was built from other inputs"], why) if why else None
    if before["digest"] == after["digest"]:
        return None
    (what,) = changes(
        *({f"instructions and parameters of {before['file']}": each["digest"]} for each in (before, after))
    )
    unchanged = "Its graph, arch, command and version are the same. The compiler is another build, or does not repeat."
    return Divergence("compile_kit", [str(what)], why or [unchanged])

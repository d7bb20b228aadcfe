"""`edgekiln verify`."""

import typer

from edgekiln.cli.arguments import BundlePath
from edgekiln.cli.output import AsJson, print_json, say


def verify(bundle: BundlePath, as_json: AsJson = False) -> None:
    """Check that a kit or bundle is as it was built.

    Finds changed, missing and extra files, and checks that SHA256SUMS, the manifest and the in-toto statement agree.
    It works offline, and runs nothing from the bundle. The exit status is 1 if anything is wrong.
    """
    from edgekiln.bundles.manifests import load_manifest, title
    from edgekiln.bundles.opening import START_AGAIN, examined
    from edgekiln.records.verdict import describe_states

    with examined(bundle) as (folder, faults):
        if as_json:
            print_json({"intact": not faults, "faults": [fault._asdict() for fault in faults]})
        elif faults:
            only_extra = all(fault.kind == "extra" for fault in faults)
            advice = "Its own files are intact. Remove the others, or unpack it again." if only_extra else START_AGAIN
            say("\n".join([f"{bundle} is not as it was built:", *(f"  {fault}" for fault in faults), advice]))
        else:
            manifest = load_manifest(folder)
            say(f"{title(manifest)} is intact: all {len(manifest['files'])} files match their digests.")
            if manifest.get("gates"):
                say(f"Its gates: {describe_states(manifest['gates'])}.")
    raise typer.Exit(1 if faults else 0)

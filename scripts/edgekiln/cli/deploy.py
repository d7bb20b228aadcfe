"""`edgekiln deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from edgekiln.cli.arguments import BundlePath
from edgekiln.cli.output import AsJson, print_json, say
from edgekiln.errors import KilnError

_INSTALL_HELP = (
    "DPU: also install the model for Vitis AI Library. By default this is done where the board has the library's "
    "model folder, and you can write to it."
)


def deploy(
    bundle: BundlePath,
    host: Annotated[str, typer.Argument(metavar="HOST", help="A name from your ssh config, or user@address.")],
    to: Annotated[str, typer.Option(metavar="FOLDER", help="Where bundles are kept on the board.")] = "~/edgekiln",
    install: Annotated[bool | None, typer.Option(help=_INSTALL_HELP, show_default=False)] = None,
    models: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="DPU: install into this model folder on the board.")
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="The board's Python for the selftest, if not python3.")
    ] = None,
    ssh_config: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of ~/.ssh/config.")] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="For the copy, and for the selftest.")] = 900,
    as_json: AsJson = False,
) -> None:
    """Put a bundle on a board over ssh, if it passes its selftest there.

    The bundle is copied beside the one in use, verified and tested. Only then does the link FOLDER/TARGET switch to
    it, so a failed deploy leaves the board's model in place. The one before stays as FOLDER/TARGET.previous.
    """
    from edgekiln.bundles.deployment import SPEED_FILE, Deployment
    from edgekiln.bundles.opening import open_bundle
    from edgekiln.runtime.programs.rate import describe_rate
    from edgekiln.toolchains.remote import Remote

    remote = Remote(host, str(ssh_config) if ssh_config else None)
    if models and install is False:
        raise KilnError("--models says where to install, and --no-install says not to. Leave one out.")
    with open_bundle(bundle) as opened:
        manifest = opened.manifest
        if manifest["kind"] != "bundle":
            raise KilnError(
                f"{bundle} is a kit: its model is not compiled for the {manifest['device']} yet. "
                f"Build the target {manifest['target']}, or run ./compile in the kit, and deploy that."
            )
        can_install = "install" in manifest["files"]
        if (install or models) and not can_install:
            raise KilnError(f"{bundle} has no install script: only a DPU bundle with a prototxt has one.")
        deployment = Deployment(remote, to, manifest["target"], timeout)
        has_library = deployment.survey()
        installs = can_install and bool(install or models or (install is None and has_library))
        speed = deployment.try_out(opened, python)
        deployment.switch(installs, models)
    if as_json:
        place = {"host": host, "target": manifest["target"], "folder": deployment.shown}
        print_json(place | {"installed": installs, "speed": speed})
        return
    say(f"{manifest['target']} passed its selftest on {host}, and is now {deployment.shown}.")
    if speed:
        say(f"Speed: {describe_rate(speed)}. That is kept there as {SPEED_FILE}.")
    if can_install and not installs:
        say(f"It is not installed for Vitis AI Library. For that, run there: sudo {deployment.shown}/install")

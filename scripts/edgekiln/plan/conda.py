"""Makes sure that Snakemake finds a conda, by installing one where the machine has none that is usable."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from edgekiln.errors import KilnError

_SPECS = ["conda=26.7.3", "python=3.12"]
_OLDEST_USABLE = (24, 7, 1)  # Snakemake's own floor
_CONDARC = (
    "channels: [conda-forge]\nchannel_priority: strict\nnumber_channel_notices: 0\nnotify_outdated_conda: false\n"
)


def find_conda(home: Path) -> Path | None:
    """The conda that a build would use: ours if it was installed before, else the user's if it is new enough."""
    if re.search(r"[\s'\"$]", str(home)):
        raise KilnError(
            f"conda cannot work in {home}, which has a space, a quote or a $. Set EDGEKILN_HOME to another."
        )
    return home / "conda" / "condabin" / "conda" if _is_complete(home / "conda") else _users_conda()


def provide_conda(home: Path) -> None:
    """Put a conda on PATH, after installing one if none is found."""
    prefix = home / "conda"
    if find_conda(home) is None:
        print(f"edgekiln: found no usable conda, so one is being installed in {prefix} (once).", file=sys.stderr)
        install_packages(prefix, _SPECS, {".condarc": _CONDARC})
    if not _is_complete(prefix):
        return  # the user's own is on PATH already
    os.environ["PATH"] = f"{prefix / 'condabin'}{os.pathsep}{os.environ.get('PATH', '')}"
    # Snakemake runs conda through bash, where an exported function of that name would win over PATH.
    os.environ.pop("BASH_FUNC_conda%%", None)


def install_packages(prefix: Path, specs: list[str], files: dict[str, str] | None = None) -> None:
    """Install conda-forge packages without a conda. Safe to call from several processes, and after a crash."""
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if _is_complete(prefix):
                return
            shutil.rmtree(prefix, ignore_errors=True)
            # In a process of its own: Snakemake has an event loop already, and rattler leaves threads behind.
            command = [sys.executable, "-m", __name__, str(prefix), *specs]
            environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
            result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            if result.returncode:
                cause = "".join(result.stderr.strip().splitlines()[-1:])
                raise KilnError(
                    f"{' and '.join(specs)} could not be installed from conda-forge into {prefix}: {cause}\n"
                    "Check the network, or install conda 24.7.1 or later yourself and put it on PATH."
                )
            for name, text in (files or {}).items():
                (prefix / name).write_text(text)
            (prefix / ".complete").touch()
    except OSError as error:
        raise KilnError(f"{prefix} cannot be written: {error.strerror}. Set EDGEKILN_HOME to another folder.") from None


def _is_complete(prefix: Path) -> bool:
    return (prefix / ".complete").exists()


def _users_conda() -> Path | None:
    conda = shutil.which("conda")
    if conda is None:
        return None
    try:
        output = subprocess.run([conda, "--version"], capture_output=True, text=True, timeout=60, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.match(r"conda (\d+)\.(\d+)\.(\d+)", output)
    return Path(conda) if version and tuple(map(int, version.groups())) >= _OLDEST_USABLE else None


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    cache = prefix.parent / "rattler"
    gateway = rattler.Gateway(cache_dir=cache / "repodata")
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=virtual)
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down

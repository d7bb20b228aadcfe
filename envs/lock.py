"""Pins the rule environments again from envs/requests.toml: `./run python envs/lock.py [NAME ...]`.

Each environment is a YAML file that pins conda packages by build, and a post-deploy script that pins PyPI packages by
hash. The list stands in the script itself, because Snakemake names an environment by those two files alone.
PyPI versions follow requirements.txt where it has them, so that tests and rules run the same libraries.
"""

import asyncio
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import rattler
from packaging import tags
from packaging.utils import parse_wheel_filename
from uv import find_uv_bin

HERE = Path(__file__).parent
PYTHON = (3, 11)
GLIBC = 28  # 2.28: RHEL 8, Debian 10, Ubuntu 20.04
NOTE = "# Made by envs/lock.py from envs/requests.toml."


async def conda_pins() -> list[str]:
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", f"2.{GLIBC}"), ("__linux", "4.18"), ("__unix", "0"))
    ]
    specs = ["python={}.{}".format(*PYTHON), "pip", "uv"]
    records = await rattler.solve(["conda-forge"], specs, platforms=["linux-64", "noarch"], virtual_packages=virtual)
    return sorted(f"{record.name.normalized}={record.version}={record.build}" for record in records)


def pypi_pins(requests: list[str], left_out: list[str]) -> list[str]:
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--format", "pylock.toml"]
    command += ["--python-version", "{}.{}".format(*PYTHON), "--python-platform", f"x86_64-manylinux_2_{GLIBC}"]
    command += ["--constraint", str(HERE.parent / "requirements.txt")]
    command += [f"--no-emit-package={name}" for name in left_out]
    lock = subprocess.run(command, input="\n".join(requests), stdout=subprocess.PIPE, text=True, check=True).stdout
    platforms = [f"manylinux_2_{minor}_x86_64" for minor in range(GLIBC, 4, -1)]
    platforms += ["manylinux2014_x86_64", "manylinux2010_x86_64", "manylinux1_x86_64"]
    usable = {*tags.cpython_tags(PYTHON, platforms=platforms), *tags.compatible_tags(PYTHON, platforms=platforms)}
    pins = []
    for package in tomllib.loads(lock)["packages"]:
        # NVIDIA's top package, which only imports the others, has no wheel.
        files = [
            each for each in package.get("wheels", []) if parse_wheel_filename(each["url"].split("/")[-1])[3] & usable
        ]
        hashes = " ".join(f"--hash=sha256:{file['hashes']['sha256']}" for file in files or [package["sdist"]])
        pins.append(f"{package['name']}=={package['version']} {hashes}")
    return pins


def main(names: list[str]) -> None:
    requests = tomllib.loads((HERE / "requests.toml").read_text())
    conda = [f"  - {pin}" for pin in asyncio.run(conda_pins())]
    for name in names or requests:
        pins = pypi_pins(requests[name]["packages"], requests[name].get("left_out", []))
        yaml = [NOTE, f"# {requests[name]['purpose']}", "channels:", "  - conda-forge", "dependencies:", *conda]
        install = 'uv pip install --python "$CONDA_PREFIX/bin/python" --require-hashes --no-deps --no-build-isolation'
        script = ["#!/bin/sh", NOTE, "set -eu", f"{install} --compile-bytecode --requirement - <<'PINS'", *pins, "PINS"]
        (HERE / f"{name}.yaml").write_text("\n".join(yaml) + "\n")
        (HERE / f"{name}.post-deploy.sh").write_text("\n".join(script) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down

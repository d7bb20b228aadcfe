"""Other Pythons for tests: the real old versions that devices and vendors' images have. Made once, then kept."""

import hashlib
import subprocess

from filelock import FileLock
from uv import find_uv_bin

from edgekiln.config import machine
from edgekiln.plan.conda import install_packages


def python_with(version, *requirements):
    """The interpreter of an environment that has this Python and these PyPI packages."""
    digest = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:8]
    prefix = machine.home() / "test-envs" / f"python{version}-{digest}"
    install_packages(prefix, [f"python={version}"])
    python = prefix / "bin" / "python"
    with FileLock(f"{prefix}.pip.lock"):
        if requirements and not (prefix / ".packages").exists():
            subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, *requirements], check=True)
            (prefix / ".packages").touch()
        if not (prefix / ".bytecode").exists():  # a kit's programs write none, and would compile numpy at each start
            for folder in prefix.glob("lib/python*/site-packages/numpy"):
                subprocess.run([python, "-m", "compileall", "-qq", "-x", "/tests/", folder], check=False)
            (prefix / ".bytecode").touch()
    return python


def python36():
    """What a Jetson Nano has, with the protobuf of AMD's image."""
    return python_with("3.6", "numpy==1.19.5", "opencv-python-headless==4.5.5.64", "protobuf==3.19.6")

"""Every x86-64 CPU with AVX2 gives the same files and verdicts. The README's test has the demo's digests.

After a change to the quantizer or to a pinned library, put the new digests here.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs

pytestmark = pytest.mark.slow

DIGESTS = {}


def build(folder, *targets, emulator=()):
    command = [*emulator, sys.executable, "-m", "tests.quantize.portable_builds", folder / "project", *targets]
    result = subprocess.run(command, cwd=needs.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_this_machine_gives_the_recorded_digests(tmp_path):
    needs.data("onnx/trained")
    assert build(tmp_path, *DIGESTS) == DIGESTS


@pytest.mark.longest
def test_a_cpu_of_the_other_maker_gives_them_too(tmp_path):
    """The emulated CPU has no AVX-512, other caches, and its own results for the approximate instructions."""
    cpu = "EPYC-Rome" if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else "Haswell"
    targets, emulator = ["small_tuned", "small_qdq"], [needs.program("qemu-x86_64", "qemu-user"), "-cpu", cpu]
    assert build(tmp_path, *targets, emulator=emulator) == {name: DIGESTS[name] for name in targets}

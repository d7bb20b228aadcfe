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

DIGESTS = {  # of the file that ships, and of its verdict
    "tuned": ["fec6da9d7a754db7", "2fca2afc17a93750"],
    "auto": ["4f680456dd8e3bf2", "0f9d0267b21b1bf9"],
    "onnx_source": ["74939a358b783317", "d3a3ade3b89331ed"],
    "small": ["82ac226476213d2f", "a6da54707daf102a"],
    "small_tuned": ["0ffde68f743bb05a", "c7bbdbd98c23fda4"],
    "small_qdq": ["1454818c54a608e8", "b79bfe98c760cfa1"],
}


def build(folder, *targets, emulator=()):
    command = [*emulator, sys.executable, "-m", "tests.quantize.portable_builds", folder / "project", *targets]
    result = subprocess.run(command, cwd=needs.ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_this_machine_gives_the_recorded_digests(tmp_path):
    needs.data("onnx/trained")
    assert build(tmp_path, *DIGESTS) == DIGESTS


@pytest.mark.longest
@pytest.mark.parametrize(
    "targets", [["small"], pytest.param(["small_tuned", "small_qdq"], marks=pytest.mark.exhaustive)], ids="+".join
)
def test_a_cpu_of_the_other_maker_gives_them_too(tmp_path, targets):
    """The emulated CPU has no AVX-512, other caches, and its own results for the approximate instructions."""
    cpu = "EPYC-Rome" if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else "Haswell"
    emulator = [needs.program("qemu-x86_64", "qemu-user"), "-cpu", cpu]
    assert build(tmp_path, *targets, emulator=emulator) == {name: DIGESTS[name] for name in targets}

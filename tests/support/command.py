"""The `edgekiln` command, run in this process, and small kits and bundles to give it."""

import io
import json
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from edgekiln.cli.main import main
from edgekiln.runtime.bundle.manifest import STATEMENT, digest_files, read_manifest, seal
from tests.support.needs import ROOT

FIXTURES = ROOT / "tests/compatibility/format1"
ONNX_BUNDLE, DPU_KIT = FIXTURES / "tiny_onnx.tar.gz", FIXTURES / "tiny_kv260_kit.tar.gz"


@dataclass
class Said:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def edgekiln(*arguments):
    """An exception that would reach the user as a traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    argv = ["edgekiln", *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            return Said(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def unpack(archive, folder):
    shutil.unpack_archive(archive, folder, filter="data")
    return folder / archive.name.removesuffix(".tar.gz")


def reseal(folder, edit=lambda manifest: None):
    """Make a folder's checksums, manifest and statement agree again, after changing its files or its manifest."""
    manifest, statement = read_manifest(folder), json.loads((folder / STATEMENT).read_text())
    digests = digest_files(folder)
    for subject in statement["subject"]:
        subject["digest"]["sha256"] = digests[subject["name"]]
    (folder / STATEMENT).write_text(json.dumps(statement, indent=1, sort_keys=True) + "\n")
    edit(manifest)
    seal(folder, manifest)
    return folder


def step(manifest, name):
    return next(record for record in manifest["provenance"]["steps"] if record["step"] == name)

"""Projects in a scratch folder, built by the real Snakefile."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from edgekiln.datasets.shapes import write_scenes
from tests.support.needs import ROOT

BIN = Path(sys.executable).parent
SYSTEM_PATH = "/usr/bin:/bin"
GATHERING = {"fetch_source", "select_pictures"}  # these copy inputs, and are never cached


@dataclass
class Run:
    returncode: int
    output: str

    def steps(self, how="done"):
        """The steps that ended this way ('done' or 'taken from the cache'), as 'subject: step'."""
        return sorted(re.findall(rf"^(\S+: \w+): {how} in [\d.]+ s$", self.output, re.MULTILINE))

    @property
    def computed(self):
        return {step.split()[1] for step in self.steps()} - GATHERING

    @property
    def ending(self):
        """What stays on the screen: the lines after the last blank one."""
        return self.output.rstrip().rpartition("\n\n")[2]


class Project:
    """Steps run in the tests' own environment, which saves a second a job, unless `conda` is set."""

    def __init__(self, folder, config=None, *, conda=False, cache=None, root=ROOT):
        self.folder, self.conda, self.root = Path(folder), conda, root
        self.folder.mkdir(parents=True, exist_ok=True)
        self.cache = cache or self.folder.parent / "cache"
        self.tools = []  # folders with mocks, put first on PATH
        self.config = config

    def environment(self, **more):
        # A closed port as the proxy: whatever the config says, nothing but loopback can be reached.
        closed = {} if self.conda else dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:9")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("EDGEKILN_", "PYTHON"))}
        return {
            **inherited,
            **closed,
            **{name: os.environ[name] for name in ["EDGEKILN_HOME"] if name in os.environ},
            "no_proxy": "127.0.0.1,localhost",
            "PATH": os.pathsep.join(map(str, [*self.tools, BIN, SYSTEM_PATH])),
            "DOCKER_HOST": f"unix://{self.folder}/no-engine",
            "EDGEKILN_CACHE": str(self.cache),
            **{name: str(value) for name, value in more.items()},
        }

    def command(self, *arguments, cores=2):
        if self.config is not None:
            (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config, allow_unicode=True))
        plain = ["--workflow-profile", "none", "--keep-going", "--rerun-incomplete", "--scheduler", "greedy"]
        where = ["-s", self.root / "Snakefile", "-d", self.folder, "--cores", str(cores)]
        return [BIN / "snakemake", *arguments, *where, *([] if self.conda else plain)]

    def run(self, command, **environment):
        options = {"cwd": self.folder, "env": self.environment(**environment), "text": True, "timeout": 1800}
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False, **options)
        return Run(result.returncode, result.stdout)

    def snakemake(self, *arguments, cores=2, **environment):
        return self.run(self.command(*arguments, cores=cores), **environment)

    def build(self, *arguments, **options):
        run = self.snakemake(*arguments, **options)
        assert run.returncode == 0, run.output
        return run

    def fail(self, *arguments, **options):
        run = self.snakemake(*arguments, **options)
        assert run.returncode != 0, run.output
        assert "Traceback" not in run.output, run.output
        return run

    def artifact(self, relative):
        return self.folder / "artifacts" / relative

    def manifest(self, target, kind="kit"):
        return json.loads(self.artifact(f"{target}/{kind}/manifest.json").read_text())


def shapes_project(folder, targets, *, model="demo/shapes", pictures=16, **options):
    """A project with its own copy of a small trained model `shapes`, and a labelled folder `photos`."""
    project = Project(folder, **options)
    for suffix, source in (("cfg", model), ("weights", model), ("names", "demo/shapes")):
        shutil.copy(ROOT / f"{source}.{suffix}", project.folder / f"shapes.{suffix}")
    write_scenes(project.folder / "photos", pictures, seed=3)
    project.config = {
        "models": {"shapes": {key: f"shapes.{key}" for key in ("cfg", "weights", "names")}},
        "datasets": {"photos": {"images": "photos", "labels": "photos"}},
        "targets": {name: {"model": "shapes", **target} for name, target in targets.items()},
    }
    return project


def int8(device="kv260", **more):
    """A target for `shapes_project`. So few pictures give rough figures, so its gate is loose."""
    calibration = {"dataset": "photos", "images": 8}
    return {"device": device, "precision": "int8", "calibration": calibration, "evaluation": {"max_loss": 20}, **more}


def copy_of_the_workflow(folder):
    for name in ("rules", "envs", "scripts", "demo"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Snakefile", folder)
    return folder

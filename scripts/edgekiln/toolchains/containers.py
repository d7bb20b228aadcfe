"""Toolchains in an image: Docker, Podman and Apptainer."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgekiln.errors import KilnError, last_lines
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.toolchains.base import CommandResult
from edgekiln.toolchains.process import environment, run_process

# Fixed, so that a tool which records its paths records the same ones on every machine.
WORK, TEMPORARY = "/edgekiln/work", "/edgekiln/tmp"
PROBE_SECONDS = 20


def _mounts(folder: Path, temporary: str) -> list[str]:
    """All three runtimes read --mount as a CSV record, so a quoted field keeps commas and colons."""
    arguments = []
    for source, target in ((str(folder.resolve()), WORK), (temporary, TEMPORARY)):
        if "\n" in source or "\r" in source:
            raise KilnError(f"{source!r} has a line break in its name, so no container can mount it. Rename it.")
        field = f"source={source}"
        if "," in field or '"' in field:
            field = '"' + field.replace('"', '""') + '"'
        arguments += ["--mount", f"type=bind,{field},target={target}"]
    return arguments


def _temporary_beside(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """Not in /tmp, since Snap's Docker has one of its own, and would not find ours."""
    return tempfile.TemporaryDirectory(prefix=".edgekiln-", dir=folder.resolve().parent, ignore_cleanup_errors=True)


def _chooses_network(args: Sequence[str]) -> bool:
    return any(argument.partition("=")[0] in ("--net", "--network") for argument in args)


def _require(runtime: str, path: str | None) -> None:
    if not shutil.which(runtime, path=path):
        raise KilnError(f"There is no `{runtime}` on PATH. Install it, or give the toolchain another `run:`.")


@dataclass(frozen=True)
class Container:
    """Docker or Podman, which take the same command line."""

    runtime: str
    image: str
    args: tuple[str, ...] = ()
    path: str | None = None

    def describe(self) -> str:
        return f"{self.runtime} image {self.image}"

    def check(self) -> None:
        self.identity()

    def identity(self) -> str:
        digest = self.image_digest()
        if digest is None:
            raise KilnError(
                f"{self.runtime} does not have the image {self.image}, and edgekiln never pulls one.\n"
                f"Get it with: {self.runtime} pull {self.image}"
            )
        return digest

    def image_digest(self) -> str | None:
        """None if the engine lacks the image. Raises if there is no engine."""
        self._engine_is_rootless()
        answer = self._ask("image", "inspect", "--format", "{{.Id}}", self.image)
        digest = re.search(r"^(?:sha256:)?([0-9a-f]{64})$", answer.output, re.MULTILINE)
        return f"sha256:{digest[1]}" if digest and not answer.returncode else None

    def run(self, folder: Path, command: Sequence[str], *, timeout: float) -> CommandResult:
        name = f"edgekiln-{secrets.token_hex(8)}"
        options = ["--rm", "--name", name, "--pull", "never", "--workdir", WORK, *self._user()]
        options += ["--security-opt", "label=disable"]  # Or SELinux forbids the mounts.
        options += ["--env", f"TMPDIR={TEMPORARY}", "--env", f"HOME={TEMPORARY}"]
        options += [] if _chooses_network(self.args) else ["--network", "none"]
        with _temporary_beside(folder) as temporary:
            result = run_process(
                [self.runtime, "run", *options, *_mounts(folder, temporary), *self.args, self.image, *command],
                what=f"`{' '.join(command)}` in {self.describe()}",
                env=environment(self.path),
                timeout=timeout,
                on_abort=[self.runtime, "kill", name],  # Killing the client would leave the container running.
            )
        if result.returncode == 125:
            raise _did_not_start(self.describe(), result)
        return result

    def _ask(self, *arguments: str) -> CommandResult:
        return run_process(
            [self.runtime, *arguments],
            what=f"`{self.runtime} {arguments[0]}`",
            env=environment(self.path),
            timeout=PROBE_SECONDS,
            quiet=True,
        )

    def _engine_is_rootless(self) -> bool:
        """Raises if there is no engine to ask."""
        _require(self.runtime, self.path)
        if self.runtime == "podman":
            answer = self._ask("info", "--format", "rootless={{.Host.Security.Rootless}}")
        else:
            answer = self._ask("info", "--format", "{{.SecurityOptions}}")
        # Some Docker clients exit with 0 from `info` though they reached no engine.
        if answer.returncode or re.search("cannot connect|permission denied", answer.output, re.IGNORECASE):
            raise KilnError(
                f"`{self.runtime}` is installed, but its engine does not answer:\n{last_lines(answer.output)}\n"
                f"Start it, and check that `{self.runtime} info` works for your user."
            )
        return bool(re.search("name=rootless|rootless=true", answer.output))

    def _user(self) -> list[str]:
        """The options under which files that the command writes belong to us."""
        # A rootless engine's root is our user. Podman's `--userns keep-id` would first copy the whole image.
        return ["--user", "0:0" if self._engine_is_rootless() else f"{os.getuid()}:{os.getgid()}"]


@dataclass(frozen=True)
class Apptainer:
    image: str  # The path of a SIF file.
    args: tuple[str, ...] = ()
    path: str | None = None

    def describe(self) -> str:
        return f"apptainer image {self.image}"

    def check(self) -> None:
        _require("apptainer", self.path)
        if not self._file().is_file():
            origin = self.image if "://" in self.image else "docker://IMAGE"
            raise KilnError(
                f"The apptainer image {self.image} is not a file, and edgekiln never pulls one.\n"
                f"Make one with `apptainer pull tools.sif {origin}`, and give its path as `image:`."
            )

    def identity(self) -> str:
        self.check()
        return f"sha256:{file_digest(self._file())}"

    def run(self, folder: Path, command: Sequence[str], *, timeout: float) -> CommandResult:
        self.check()
        env = dict(environment(self.path))
        options = ["--containall", "--cleanenv", "--pwd", WORK, "--env", f"TMPDIR={TEMPORARY}"]
        options += [] if _chooses_network(self.args) else ["--net", "--network", "none"]
        if "CUDA_VISIBLE_DEVICES" in os.environ:  # Slurm's choice of GPUs. --env would split it at its commas
            env["APPTAINERENV_CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
        with _temporary_beside(folder) as temporary:
            options += ["--workdir", temporary]  # or /tmp is 64 MiB of memory, and AMD's compiler puts the model there
            result = run_process(
                ["apptainer", "exec", *options, *_mounts(folder, temporary), *self.args, str(self._file()), *command],
                what=f"`{' '.join(command)}` in {self.describe()}",
                env=env,
                timeout=timeout,
            )
        if result.returncode == 255 and "FATAL" in result.output:
            raise _did_not_start(self.describe(), result)
        return result

    def _file(self) -> Path:
        return Path(self.image).expanduser().absolute()


def _did_not_start(description: str, result: CommandResult) -> KilnError:
    return KilnError(
        f"The {description} did not start:\n{last_lines(result.output)}\nCheck the toolchain's `image` and `args`."
    )

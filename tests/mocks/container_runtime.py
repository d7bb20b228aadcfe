"""A stand-in for docker, podman and apptainer. `install` puts one in a folder for PATH.

It takes only flags that the real one has, and runs the command on this machine with the mounts' paths translated
and only the image's environment. As with a real engine, a container outlives a killed docker or podman client.
"""

import argparse
import csv
import hashlib
import json
import os
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path


def install(folder, runtime, images, *, engine=True, rootless=False):
    """`images` maps a name (for apptainer, a file's path) to its environment, such as {"PATH": "/tools:/bin"}."""
    state = folder / f"{runtime}.state"
    state.mkdir(parents=True, exist_ok=True)
    settings = {"runtime": runtime, "images": images, "engine": engine, "rootless": rootless}
    (state / "settings.json").write_text(json.dumps(settings))
    (state / "calls").write_text("")
    command = shlex.join([sys.executable, "-I", "-S", __file__, str(state)])
    (folder / runtime).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / runtime).chmod(0o755)


def calls(folder, runtime):
    """The arguments of every call so far."""
    return [json.loads(line) for line in (folder / f"{runtime}.state" / "calls").read_text().splitlines()]


def image_digest(image):
    return hashlib.sha256(image.encode()).hexdigest()


class Runtime:
    def __init__(self, state, runtime, images, engine, rootless):
        self.state, self.name, self.images, self.engine, self.rootless = state, runtime, images, engine, rootless

    def fail(self, message, status=125):
        print(f"FATAL:   {message}" if self.name == "apptainer" else f"{self.name}: {message}", file=sys.stderr)
        sys.exit(255 if self.name == "apptainer" else status)

    def main(self, arguments):
        match self.name, arguments:
            case "apptainer", ["exec", *rest]:
                self.execute(rest)
            case "docker" | "podman", _ if not self.engine:
                self.fail("Cannot connect to the daemon. Is it running?", 1)
            case "docker", ["info", "--format", "{{.SecurityOptions}}"]:
                print("[name=seccomp,profile=builtin" + " name=rootless" * self.rootless + "]")
            case "podman", ["info", "--format", template] if "{{.Host.Security.Rootless}}" in template:
                print(template.replace("{{.Host.Security.Rootless}}", str(self.rootless).lower()))
            case "docker" | "podman", ["image", "inspect", "--format", "{{.Id}}", image]:
                if image not in self.images:
                    self.fail(f"No such image: {image}", 1)
                print("sha256:" * (self.name == "docker") + image_digest(image))
            case "docker" | "podman", ["run", *rest]:
                self.run(rest)
            case "docker" | "podman", ["kill", name] if (self.state / name).exists():
                os.killpg(int((self.state / name).read_text()), signal.SIGKILL)
            case _:
                self.fail(f"unknown command or container: {arguments}")

    def parse(self, arguments, switches, options):
        parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
        parser.error = self.fail
        for switch in switches:
            parser.add_argument(switch, action="store_true")
        for option in options:
            parser.add_argument(option)
        for option in ("--mount", "--env"):
            parser.add_argument(option, action="append", default=[])
        parser.add_argument("image")
        parser.add_argument("command", nargs=argparse.REMAINDER)
        return parser.parse_args(arguments)

    def mounts(self, specifications):
        for specification in specifications:
            fields = dict(field.partition("=")[::2] for field in next(csv.reader([specification], strict=True)))
            if set(fields) != {"type", "source", "target"} or fields["type"] != "bind":
                self.fail(f"invalid argument {specification!r} for --mount")
            if not (os.path.isabs(fields["source"]) and os.path.exists(fields["source"])):
                self.fail(f"bind source path does not exist: {fields['source']}")
            yield fields["target"], fields["source"]

    def start(self, options, workdir, **popen):
        if options.image not in self.images:
            self.fail(f"Unable to find image '{options.image}' locally")
        mounts = dict(self.mounts(options.mount))

        def outside(path):
            target = next((target for target in mounts if f"{path}/".startswith(f"{target}/")), None)
            return mounts[target] + path.removeprefix(target) if target else path

        env = {"PATH": os.defpath} | self.images[options.image]
        env |= {name: outside(value) for name, value in (variable.split("=", 1) for variable in options.env)}
        try:
            return subprocess.Popen(list(map(outside, options.command)), cwd=outside(workdir or "/"), env=env, **popen)
        except FileNotFoundError:
            self.fail(f'exec: "{options.command[0]}": executable file not found in $PATH', 127)

    def run(self, arguments):
        names = "--name --pull --workdir --user --userns --network --security-opt --gpus --device --shm-size"
        options = self.parse(arguments, ["--rm"], names.split())
        if options.userns == "keep-id" and not (self.name == "podman" and self.rootless):
            self.fail("--userns: keep-id is only supported by rootless podman")
        ourselves = "0:0" if self.rootless and options.userns != "keep-id" else f"{os.getuid()}:{os.getgid()}"
        if options.user != ourselves:
            self.fail(f"user {options.user} would not own the mounted folder: permission denied", 1)
        container = self.start(options, options.workdir, start_new_session=True)
        (self.state / options.name).write_text(str(container.pid))
        status = container.wait()
        (self.state / options.name).unlink()
        sys.exit(status if status >= 0 else 128 - status)

    def execute(self, arguments):
        options = self.parse(
            arguments, ["--containall", "--cleanenv", "--net", "--nv"], ["--pwd", "--network", "--workdir"]
        )
        if options.containall and not options.workdir:  # /tmp is then in the session's tmpfs, of 64 MiB
            resource.setrlimit(resource.RLIMIT_FSIZE, (64 << 20, 64 << 20))
        passed = (name for name in os.environ if name.startswith("APPTAINERENV_"))
        options.env += [f"{name.partition('_')[2]}={os.environ[name]}" for name in passed]
        sys.exit(self.start(options, options.pwd).wait())


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with (folder / "calls").open("a") as record:
        print(json.dumps(sys.argv[2:]), file=record)
    Runtime(folder, **json.loads((folder / "settings.json").read_text())).main(sys.argv[2:])

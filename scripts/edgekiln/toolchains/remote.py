"""Shell commands and uploads over the user's own ssh client, config and host keys."""

import os
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from edgekiln.errors import KilnError, last_lines
from edgekiln.toolchains.base import CommandResult
from edgekiln.toolchains.process import environment, run_process

OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    "RemoteCommand=none",
)
SSH_FAILED = 255
ADVICE = {
    "IDENTIFICATION HAS CHANGED": (
        "Its host key has changed. If the machine was reinstalled, remove the old key with `ssh-keygen -R`."
    ),
    "Host key verification failed": "Its host key is not known. Log in once with `{login}` to check and accept it.",
    "Permission denied (": "edgekiln cannot type a password. Set up a key, with `ssh-copy-id {host}`.",
    "Could not resolve hostname": "Check the host's name.",
}
GENERAL_ADVICE = "Check that the machine is up and that `{login}` logs in with no prompt, then run again."

# With no terminal, sshd does not signal a command whose client has gone. It does close the command's input, so a
# watcher waits for that, and then ends the command's process group. One line, for login shells such as csh.
WATCHED = (
    "exec 3<&0 </dev/null; "
    "(trap '' TERM HUP; read -r line <&3; kill -15 -$$; sleep 1; {on_abort}; kill -9 -$$) >/dev/null 2>&1 & "
    "watcher=$!; sh -c {script} 3<&-; status=$?; "
    "exec 2>/dev/null; kill -9 $watcher; trap '' TERM; kill -15 -$$; "
    "[ $status = 255 ] && exit 254; exit $status"
)
# OpenSSH gives a command a process group of its own, and Dropbear does not.
IN_OWN_GROUP = 'kill -0 -$$ 2>/dev/null || ! command -v setsid >/dev/null || set -- setsid; exec "$@" sh -c {script}'


@dataclass(frozen=True)
class Remote:
    """A machine with a POSIX shell and tar. Scripts are shell text: pass users' words through `shlex.quote`."""

    host: str
    ssh_config: str | None = None
    args: tuple[str, ...] = ()
    path: str | None = None  # Where to find `ssh`.

    def __post_init__(self) -> None:
        if not self.host or self.host.startswith("-") or not self.host.isprintable() or " " in self.host:
            raise KilnError(f"{self.host!r} is not a host. Give a name from your ssh config, or user@address.")

    def check(self) -> None:
        if self.shell("command -v tar", timeout=60, quiet=True).returncode:
            raise KilnError(f"{self.host} has no `tar`, or no POSIX shell. Install it there.")

    def shell(
        self, script: str, *, timeout: float, what: str = "A command", on_abort: str = ":", quiet: bool = False
    ) -> CommandResult:
        """Run `script`. On a time-out or a lost link it is ended, and `on_abort` runs on the host.

        A status of 255 comes back as 254, since ssh keeps 255 for its own failures.
        """
        watched = WATCHED.format(script=shlex.quote(script), on_abort=on_abort)
        watched = IN_OWN_GROUP.format(script=shlex.quote(watched))
        lifeline, our_end = os.pipe()
        try:
            return self.exchange(watched, what=what, timeout=timeout, stdin=lifeline, quiet=quiet)
        finally:
            os.close(lifeline)
            os.close(our_end)

    def upload(self, folder: Path, destination: str, *, timeout: float) -> None:
        """Copy the content of `folder` to a new private folder, which a failure removes again.

        `destination` is one shell word, such as `shlex.quote(path)` or `"$HOME"/models/new`.
        """
        script = (
            f'd={destination}; mkdir -p -- "$(dirname -- "$d")" && mkdir -m 700 -- "$d" || exit 1; '
            '(cd -- "$d" && tar -xmf -) || { rm -rf -- "$d"; exit 1; }'
        )
        with tempfile.TemporaryFile() as stream:
            with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as archive:
                for path in sorted(folder.iterdir()):
                    archive.add(path, path.name, filter=_without_owner)
            stream.seek(0)
            result = self.exchange(script, what="The upload", timeout=timeout, stdin=stream, quiet=True)
        if result.returncode:
            raise KilnError(
                f"Could not copy {folder} to {self.host}:\n{last_lines(result.output)}\n"
                "Check the free space and the permissions there."
            )

    def exchange(
        self,
        script: str,
        *,
        what: str,
        timeout: float,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        stdout: IO[bytes] | None = None,
        quiet: bool = False,
    ) -> CommandResult:
        """One connection, with the script's input and output as files."""
        if not shutil.which("ssh", path=self.path):
            raise KilnError("There is no `ssh` on PATH. Install OpenSSH's client (Debian package openssh-client).")
        config = ["-F", os.path.expanduser(self.ssh_config)] if self.ssh_config else []
        ours = [f"-o{option}" for option in OPTIONS]  # After the user's, since ssh keeps an option's first value.
        result = run_process(
            ["ssh", *config, *self.args, *ours, "-T", "--", self.host, f"exec sh -c {shlex.quote(script)}"],
            what=f"{what} on {self.host}",
            env=environment(self.path),
            timeout=timeout,
            stdin=stdin,
            stdout=stdout,
            quiet=quiet,
        )
        if result.returncode == SSH_FAILED or result.returncode < 0:
            advice = next((text for sign, text in ADVICE.items() if sign in result.output), GENERAL_ADVICE)
            login = shlex.join(["ssh", *config, self.host])
            raise KilnError(
                f"The ssh connection to {self.host} failed or was lost:\n{last_lines(result.output)}\n"
                + advice.format(login=login, host=self.host)
            )
        return result


def _without_owner(info: tarfile.TarInfo) -> tarfile.TarInfo:
    """For root, tar would give the files to whoever has our user's number there."""
    info.uid = info.gid = 0
    info.uname = info.gname = ""
    return info

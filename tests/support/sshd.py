"""A real sshd on loopback, with its own keys, account and client config.

Each connection is handed to a new `sshd -i`, as inetd would, so that a test can cut the link. Remote commands run
as the tests' own user, in the same file system.
"""

import os
import shlex
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import needs


def _new_key(path):
    path.unlink(missing_ok=True)
    keygen = needs.program("ssh-keygen", "openssh-client")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Sshd:
    """A client needs `host` and `config`, or `settings`. `home` and `tmp` are the remote HOME and TMPDIR."""

    host = "test-board"

    def __init__(self, folder, env, shell):
        self.folder, self.config = folder, folder / "ssh_config"
        self.home, self.tmp = folder / "home", folder / "tmp"
        self.settings = {"run": "ssh", "host": self.host, "ssh_config": str(self.config)}
        self.answering = True  # If not, connections are accepted and then ignored.
        self._links, self._servers = [], []
        self._program = needs.program("sshd", "openssh-server")
        self.home.mkdir(parents=True)
        self.tmp.mkdir()
        self._account = self._make_account(shell)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._write_client_config()
        self.set_environment(env)
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def set_environment(self, env):
        """The variables, PATH among them, that later remote commands get."""
        variables = " ".join(f'"{name}={value}"' for name, value in ({"TMPDIR": self.tmp} | env).items())
        (self.folder / "sshd_config").write_text(
            f'HostKey "{self.folder}/host_key"\nAuthorizedKeysFile "{self.folder}/user_key.pub"\nSetEnv {variables}\n'
            "StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            "KexAlgorithms curve25519-sha256\n"
        )

    def change_host_key(self):
        _new_key(self.folder / "host_key")

    def drop_links(self):
        for link in self._links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def stop(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        self.drop_links()
        for server in self._servers:
            server.wait(60)
        for link in self._links:
            link.close()

    def _make_account(self, shell):
        """libnss-wrapper gives sshd an account whose home and shell are the test's."""
        wrapper = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None)
        if wrapper is None:
            needs.missing("libnss_wrapper.so is not installed (Debian package libnss-wrapper)")
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Under root sshd needs it; its service would make it.
        passwd, group = self.folder / "passwd", self.folder / "group"
        passwd.write_text(
            f"tester:*:{os.getuid()}:{os.getgid()}::{self.home}:{shell}\nsshd:*:65533:65534::/run/sshd:/bin/false\n"
        )
        group.write_text(f"tester:x:{os.getgid()}:\n")
        return {"LD_PRELOAD": str(wrapper), "NSS_WRAPPER_PASSWD": str(passwd), "NSS_WRAPPER_GROUP": str(group)}

    def _write_client_config(self):
        _new_key(self.folder / "user_key")
        (self.folder / "known_hosts").write_text(f"{self.host} {_new_key(self.folder / 'host_key')}")
        self.config.write_text(
            f"Host {self.host}\nHostName 127.0.0.1\nPort {self._listener.getsockname()[1]}\nUser tester\n"
            f'HostKeyAlias {self.host}\nUserKnownHostsFile "{self.folder}/known_hosts"\n'
            f'IdentityFile "{self.folder}/user_key"\nIdentitiesOnly yes\nIdentityAgent none\n'
        )

    def _command(self):
        return [self._program, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "sshd.log"]

    def _accept(self):
        with suppress(OSError):
            while True:
                link, _ = self._listener.accept()
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._links.append(link)
                if self.answering:
                    options = {"env": self._account, "start_new_session": True}  # as a listening server does it
                    self._servers.append(subprocess.Popen(self._command(), stdin=link, stdout=link, **options))


class Dropbear(Sshd):
    """PetaLinux's server, whose commands get BusyBox's shell and tools alone."""

    def __init__(self, folder, env, shell):
        super().__init__(folder, env, shell)
        (self.home / ".ssh").mkdir(mode=0o700)
        shutil.copy(folder / "user_key.pub", self.home / ".ssh/authorized_keys")
        convert = needs.program("dropbearconvert", "dropbear-bin")
        subprocess.run(
            [convert, "openssh", "dropbear", "host_key", "dropbear_key"], cwd=folder, check=True, capture_output=True
        )
        (folder / "bin").mkdir()
        subprocess.run([needs.program("busybox", "busybox"), "--install", "-s", folder / "bin"], check=True)

    def set_environment(self, env):
        variables = {"TMPDIR": self.tmp} | env | {"PATH": self.folder / "bin"}
        exports = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
        (self.folder / "login").write_text(f'{exports}exec sh -c "$SSH_ORIGINAL_COMMAND"\n')

    def _command(self):
        login = f". {shlex.quote(str(self.folder / 'login'))}"
        return [needs.program("dropbear", "dropbear-bin"), "-i", "-s", "-r", self.folder / "dropbear_key", "-c", login]


@contextmanager
def sshd(folder, env=None, shell="/bin/sh", kind=Sshd):
    """A running server that keeps its files in `folder`. `env` sets remote variables, such as PATH."""
    server = kind(Path(folder), env or {}, shell)
    try:
        yield server
    finally:
        server.stop()

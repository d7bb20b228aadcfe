"""A real one-node Slurm from Debian's packages, on loopback, with all of its state in a folder of the test's."""

import getpass
import os
import shlex
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import needs
from tests.support.processes import wait_until

CLIENTS = ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


@dataclass
class Cluster:
    bin: Path  # the client commands, which know this cluster's config

    def ask(self, program, *arguments):
        command = [self.bin / program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False).stdout

    def jobs(self):
        """Every job so far, as the fields of `scontrol show job`."""
        lines = self.ask("scontrol", "--oneliner", "show", "job").splitlines()
        return [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines if "=" in line]


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def _daemon(folder, package, program, *arguments):
    with (folder / f"{program}.log").open("w") as log:
        environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        process = subprocess.Popen(
            [needs.program(program, package), *arguments], stdout=log, stderr=log, env=environment
        )
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _write_clients(folder):
    """The executor plugin drops every SLURM_* variable, so each command sets SLURM_CONF again."""
    (folder / "bin").mkdir()
    for name in CLIENTS:
        real, config = needs.program(name, "slurm-client"), shlex.quote(str(folder / "slurm.conf"))
        (folder / "bin" / name).write_text(f'#!/bin/sh\nSLURM_CONF={config} exec {real} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return Cluster(folder / "bin")


@contextmanager
def cluster(folder):
    """`folder` needs a short path, since sockets are made in it."""
    host = socket.gethostname().partition(".")[0]
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        needs.missing(f"Slurm listens where the name {host} points, and /etc/hosts does not point it at loopback")
    controller_port, node_port = _free_ports(2)
    values = {"host": host, "controller_port": controller_port, "node_port": node_port, "user": getpass.getuser()}
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, **values))
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (folder / name).mkdir()
    slurm = _write_clients(folder)
    munge = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    with ExitStack() as stack:
        # --force: munged would otherwise refuse a socket that other users cannot reach, which is what we want.
        stack.enter_context(
            _daemon(folder, "munge", "munged", "-F", "--force", f"--socket={folder}/munge.socket", *munge)
        )
        wait_until((folder / "munge.socket").exists)
        stack.enter_context(_daemon(folder, "slurmctld", "slurmctld", "-D"))
        stack.enter_context(_daemon(folder, "slurmd", "slurmd", "-D"))
        wait_until(lambda: slurm.ask("sinfo", "--noheader", "--format=%T").strip() == "idle")
        try:
            yield slurm
        finally:
            slurm.ask("scancel", "--partition=main")
            wait_until(lambda: not slurm.ask("squeue", "--noheader"))

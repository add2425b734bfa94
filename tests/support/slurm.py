"""A real one-node Slurm with two fake GPUs, inside a network namespace of its own.

Like some sites, it is found only through SLURM_CONF, has no accounting, and cancels the jobs that it preempts.
"""

import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
MinJobAge={min_job_age}
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000 Gres=gpu:fake-80gb:2
PartitionName=cpu Nodes=ALL Default=YES State=UP
PartitionName=gpu Nodes=ALL State=UP
PartitionName=short Nodes=ALL State=UP MaxTime=1
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2
"""


def why_unavailable():
    if missing := [name for name in ("slurmctld", "slurmd", "munged", "ip") if not shutil.which(name)]:
        return f"needs {', '.join(missing)}: apt-get install slurm-wlm munge iproute2"
    return "needs root, for a network namespace and fake GPU devices" if os.geteuid() else None


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.3)
    return found


class Slurm:
    def __init__(self, folder):
        self.folder, self.namespace, self.daemons = folder, f"deqlab-{folder.name}", []
        self.host = socket.gethostname().partition(".")[0]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def popen(self, *command, **options):
        # `ip netns exec` would hide /sys/fs/cgroup, which slurmd looks for.
        return subprocess.Popen(
            ["nsenter", f"--net=/run/netns/{self.namespace}", *command], env=self.environment, **options
        )

    def call(self, *command):
        return self.popen(*command, stdout=subprocess.PIPE, text=True).communicate()[0]

    def start(self, min_job_age=3600, gpu_flags="nvidia_gpu_env"):
        folder, host = self.folder, self.host
        (folder / "slurm.conf").write_text(_CONFIG.format(folder=folder, host=host, min_job_age=min_job_age))
        (folder / "gres.conf").write_text(f"Name=gpu Type=fake-80gb File={folder}/gpu[0-1] Flags={gpu_flags}\n")
        for name in ("gpu0", "gpu1"):
            os.mknod(folder / name, stat.S_IFCHR | 0o666, os.makedev(1, 3))
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o400)

        subprocess.run(["ip", "netns", "add", self.namespace], check=True)
        self.call("ip", "link", "set", "lo", "up")
        # With no address but 127.0.0.1, the resolver returns none at all.
        self.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.daemons.append(self.popen("munged", "-F", "--force", f"--socket={folder}/munge.socket", *files, **quiet))
        wait_for((folder / "munge.socket").exists, 20)
        self.daemons += [self.popen(daemon, "-D", **quiet) for daemon in ("slurmctld", "slurmd")]
        wait_for(lambda: "idle" in self.call("sinfo"), 60)

    def stop(self):
        listing = subprocess.run(["ip", "netns", "pids", self.namespace], capture_output=True, text=True)
        for pid in listing.stdout.split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        for daemon in self.daemons:
            daemon.wait()
        subprocess.run(["ip", "netns", "delete", self.namespace])

    def jobs(self, first_rule=None):
        """Return Slurm's own record of each job, oldest first, with its `pack` added."""
        lines = self.call("scontrol", "--oneliner", "--details", "show", "job").splitlines()
        records = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if line.startswith("JobId")]
        for record in records:
            record["pack"] = record.get("Comment", "").removeprefix("rule_")
        chosen = (record for record in records if first_rule in (None, record["pack"].partition(".")[0]))
        return sorted(chosen, key=lambda record: int(record["JobId"]))

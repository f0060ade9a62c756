"""The nightly job as a job array, on a one-node Slurm cluster that the test starts."""

import ipaddress
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CONFIGURATION = """
ClusterName=kernelgold
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
ReturnToService=2
NodeName={host} NodeAddr={address} CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def find_free_ports(address):
    with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("Slurm did not start within 60 s")


@pytest.fixture
def slurm(repository):
    if os.geteuid() != 0:
        pytest.skip("Slurm's daemons need root")
    # The daemons listen either on every address or on that of the host's name.
    address = socket.gethostbyname(host := socket.gethostname())
    if not ipaddress.ip_address(address).is_loopback:
        pytest.skip("this host's name is not a loopback address")
    install = "source ci/install.sh && install_distribution_packages slurm-wlm munge"
    subprocess.run(["bash", "-c", install], cwd=ROOT, check=True)
    with ExitStack() as stack:
        # munged needs a short socket path that all users can access.
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        directory.chmod(0o755)
        fields = {"host": host.split(".")[0], "address": address, "directory": directory}
        (directory / "slurm.conf").write_text(
            CONFIGURATION.format(ports=find_free_ports(address), **fields)
        )
        repository.environment["SLURM_CONF"] = str(directory / "slurm.conf")

        def start_daemon(*command):
            daemon = subprocess.Popen(
                command, env=os.environ | repository.environment, cwd=directory
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        repository.run("mungekey", f"--keyfile={directory}/munge.key")
        files = (f"--{name}-file={directory}/munge.{name}" for name in ("key", "pid", "seed"))
        start_daemon("munged", "--foreground", f"--socket={directory}/munge.socket", *files)
        wait_until((directory / "munge.socket").exists)
        start_daemon("slurmctld", "-D")
        start_daemon("slurmd", "-D")
        wait_until(lambda: repository.run("sinfo", "-h", "-o", "%T").strip() == "idle")
        yield


def read_statuses(repository, history):
    repository.run_kernelgold(
        "report", "--history", history, "--export", "kernelgold-out/points.json"
    )
    points = json.loads((repository.directory / "kernelgold-out/points.json").read_text())["points"]
    assert len({point["run"] for point in points}) == 1
    fields = ("suite", "case", "layout", "engine", "status")
    return sorted(tuple(point[field] for field in fields) for point in points)


@pytest.mark.slow
@pytest.mark.usefixtures("slurm")
def test_four_shards_merge_to_the_verdicts_of_one_run(repository):
    # An engine that passes some cases, declines some and fails its convolutions with a bias.
    engine = (ROOT / "src/examples/numpy_engine.py").read_text()
    repository.write_file("engine.py", engine.replace(" + bias", " - bias"))
    repository.write_file(
        "kernelgold.toml",
        "tier = 'smoke'\nengines = ['cpu', 'engine.py']\nthreads = 1\njobs = 1\nbudget = 0.1\n",
    )
    repository.commit_all()
    output = repository.run("ci/kernelgold/slurm-nightly", 4, status=1)
    assert output.count("Recorded") == 4 and "not recorded" not in output

    repository.run_kernelgold("run", "--history", "kernelgold-out/unsharded.sqlite", status=1)
    unsharded = read_statuses(repository, "kernelgold-out/unsharded.sqlite")
    assert read_statuses(repository, ".kernelgold/history.sqlite") == unsharded
    assert {row[-1] for row in unsharded} == {"pass", "fail", "unsupported"}

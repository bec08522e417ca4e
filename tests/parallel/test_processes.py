"""Worker processes on this machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from certify.parallel.processes import Processes, WorkerFailed
from certify.solvers import machine

ROOT = Path(__file__).parents[2]


def test_a_dead_process_fails_one_call_and_workers_divide_the_cores(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 7)
    before = dict(os.environ)
    with Processes(2) as processes:
        with pytest.raises(WorkerFailed, match="status 3"):
            processes.submit(os._exit, 3).result()
        with pytest.raises(WorkerFailed, match="ValueError"):
            processes.submit(int, "x").result()
        assert processes.submit(os.getenv, "OPENBLAS_NUM_THREADS").result() == "3"
        assert processes.submit(machine.memory).result() < machine.memory()
        worker = processes.submit(os.getpid).result()
    assert dict(os.environ) == before
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_workers_end_when_their_parent_is_killed():
    """The worker inherits the pipe for errors, so `run` returns only once it has ended."""
    script = """
import os, time
from certify.parallel.processes import Processes
processes = Processes(1)
processes.submit(int).result()
processes.submit(time.sleep, 300)
time.sleep(0.2)
os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, timeout=200).returncode == 9

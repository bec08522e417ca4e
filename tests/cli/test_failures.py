"""A failure that we did not foresee is never taken for a verdict."""

import errno
import os
import subprocess
import sys

import numpy as np
import pytest


@pytest.mark.parametrize(
    "error", [OSError("no\nlibllvmlite.so"), EOFError(), BrokenPipeError(errno.EPIPE, "gone"), AssertionError()]
)
def test_an_unexpected_exception_has_a_status_of_its_own(cli, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("certify.questions.answer.answer", fail)
    np.save("a.npy", np.eye(3))
    outcome = cli("margin", "a.npy", "-q", may_fail=True)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (70, "", 1)
    assert outcome.err.startswith("certify: failed unexpectedly, which is no verdict")
    assert type(error).__name__ in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("library", ["typer", "scipy"])
def test_so_has_a_library_that_does_not_load_and_its_traceback_can_be_had(tmp_path, library):
    (tmp_path / f"{library}.py").write_text("raise ImportError('failed to map segment')")
    line, variables = [sys.executable, "-m", "certify", "verify", "a.npz"], {"PYTHONDEVMODE": "1"}
    ended = subprocess.run(line, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert ended.returncode == 70 and f'{library}.py", line 1' in ended.stderr
    assert ended.stderr.endswith("ImportError: failed to map segment\n")

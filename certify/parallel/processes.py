"""Worker processes on this machine.

Unlike those of `ProcessPoolExecutor`, each gets its share of the cores before numpy loads, one that dies takes only
its own call with it, they end when their parent is killed, and they do not import the user's script again.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any

from certify.errors import CertifyError
from certify.solvers import machine

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_LENGTH = 8  # bytes before each message


class WorkerFailed(CertifyError):
    """A worker died, could not be reached, or met an error that we did not raise on purpose."""


def as_ours(error: BaseException) -> CertifyError:
    if isinstance(error, CertifyError):
        return error
    if isinstance(error, MemoryError):
        return WorkerFailed("the worker ran out of memory")
    return WorkerFailed(f"the worker failed with {type(error).__name__}: {error!s:.300}".removesuffix(": "))


class Processes(ThreadPoolExecutor):
    """Each thread hands its calls to a process of its own, which it starts when it needs one."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(max(1, machine.cores() // count)))
        self._environment |= {machine.WORKERS: str(count), "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._starting, self._ended = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._call, partial(function, *arguments, **keywords))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Whatever still runs is ended."""
        with self._starting:
            self._ended = True
            for child in self._children.values():
                child.kill()
        super().shutdown(cancel_futures=True)
        for child in self._children.values():
            _reap(child)

    def _call(self, call: Callable[[], Any]) -> Any:
        message, child = pickle.dumps(call), self._own_child()
        assert child.stdin and child.stdout
        try:
            _send(child.stdin, message)
            succeeded, result = pickle.loads(_receive(child.stdout))
        except (OSError, EOFError) as error:
            status = _reap(child)
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise WorkerFailed(f"the worker {how}") from error
        if not succeeded:
            raise result
        return result

    def _own_child(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._ended:
                raise WorkerFailed("the workers were stopped")
            child = self._children.get(threading.get_ident())
            if child is None or child.poll() is not None:
                # In a session of its own, so that Ctrl-C reaches only the parent.
                child = self._children[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                    start_new_session=True,
                )
            return child


def serve() -> None:
    """A worker's life. What libraries print goes to standard error, since standard output carries the answers."""
    answers, calls = os.fdopen(os.dup(1), "wb"), SimpleQueue[bytes]()
    os.dup2(2, 1)

    def listen() -> None:
        with suppress(OSError, EOFError):
            while True:
                calls.put(_receive(sys.stdin.buffer))
        os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            answer = pickle.dumps((True, pickle.loads(calls.get())()))
        except Exception as error:
            answer = pickle.dumps((False, as_ours(error)))
        with suppress(BrokenPipeError):
            _send(answers, answer)


def _send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(_LENGTH))
    stream.write(message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    length = int.from_bytes(stream.read(_LENGTH))
    message = stream.read(length)
    if not 0 < length == len(message):
        raise EOFError
    return message


def _reap(child: subprocess.Popen[bytes]) -> int:
    for pipe in filter(None, (child.stdin, child.stdout)):
        with suppress(OSError):
            pipe.close()
    return child.wait()

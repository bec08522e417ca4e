"""Replays small steps as one CUDA graph, since launching their kernels one by one takes longer than they do."""

from collections.abc import Callable

import torch

# Libraries load their kernels and make their workspaces in the first call, which must not be captured.
WARM_UP = 1


class Replayed:
    """Each call does `work` once. It must change its tensors in place, and never wait for the device."""

    def __init__(self) -> None:
        self._calls, self._stream = 0, torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, work: Callable[[], None]) -> None:
        self._calls += 1
        if self._calls <= WARM_UP:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                work()
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == WARM_UP + 1:
            self._graph = self._captured(work)
        self._graph.replay() if self._graph else work()

    def _captured(self, work: Callable[[], None]) -> "torch.cuda.CUDAGraph | None":
        """Capturing runs nothing. If it fails, the steps are launched as usual."""
        graph = torch.cuda.CUDAGraph()
        try:
            # A failed capture does not leave its stream, so the outer context does.
            with (
                torch.cuda.stream(self._stream),
                torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"),
            ):
                work()
        except (RuntimeError, MemoryError):
            return None
        return graph

"""Compiles each kernel as a job would launch it, for cards that need not be here, and reads what the build needs."""

import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from engines import biased_vectors, engine_of, random_signs

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402

pytestmark = pytest.mark.kernels

# The kilobytes of shared memory that one program may use: on an A100, an RTX 30 or A10, and an H100.
CARDS = {80: 163, 86: 99, 90: 227}
# Each width of a program, in the plainest variant and in the one that needs most registers.
VARIANTS = [(dim, *variant) for dim in (32, 64, 128, 384) for variant in (("zero", 0), ("per-query", 0.2))]


@pytest.fixture
def builds(card, monkeypatch):
    """A launch compiles its kernel for the card, and runs nothing."""
    found, target = {}, GPUTarget("cuda", card, 32)

    def compiling(kernel, grid):
        def launch(*arguments, **options):
            build = kernel.warmup(*arguments, grid=grid, **options)
            task = getattr(options.get("TASK"), "value", None)
            found[kernel.__name__, task, options.get("FINE")] = build

        return launch

    driver = SimpleNamespace(
        get_current_device=lambda: card, get_current_stream=lambda _: 0, get_current_target=lambda: target
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "__getitem__", compiling)
    monkeypatch.setattr("certify.gpu.devices.is_hopper", lambda _: card == 90)
    return found


def spilled_bytes(build, folder):
    (path := folder / "kernel.cubin").write_bytes(build.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path], text=True)
    return int(re.search(r"STACK:(\d+)", usage)[1])


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize(("dim", "rule", "free"), VARIANTS)
def test_every_kernel_fits_the_card(monkeypatch, tmp_path, builds, card, dim, rule, free):
    signs = random_signs((40, 30), free)
    engine = engine_of("triton-cpu", signs, dim, monkeypatch, rule)
    with np.errstate(all="ignore"):  # the results are whatever was in memory
        run = engine.one(biased_vectors(signs.shape, dim))
        for beta in (10.0, 1e4):
            run.advance(np.array([[beta]]), np.zeros(1))
        run.margins()
        run.list_above(np.zeros(70), signs.size)
        run.advance(np.array([[10.0]]), np.zeros(1))

    assert len(builds) == 7
    assert {key: spilled_bytes(build, tmp_path) for key, build in builds.items()} == dict.fromkeys(builds, 0)
    assert max(build.metadata.shared for build in builds.values()) <= 1024 * CARDS[card]
    product = "wgmma" if card == 90 else "mma.sync"
    assert all(product in build.asm["ptx"] for (name, *_), build in builds.items() if name == "sweep")

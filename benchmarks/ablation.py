"""Scores the trainer's schedule on the generated suite, and then again without each of its parts.

SEEDS=1 takes one seed. SCHEDULE='{"growth": 3}' scores that change alone."""

import json
import os
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import certify
from benchmarks.measuring import header, row
from benchmarks.suite import GENERATED, SEEDS, WARMING
from certify.solvers.training.schedule import SCHEDULE, Schedule


def _changed(**changes: Any) -> AbstractContextManager[object]:
    return patch("certify.questions.embedding.training.SCHEDULE", replace(SCHEDULE, **changes))


WITHOUT = {
    "Small codes": patch("certify.solvers.constructions.starts.from_codes", lambda *_: []),
    "Large codes": patch("certify.solvers.constructions.code_starts.on_a_code", lambda *_: None),
    "The SDP's principal axes": patch("certify.questions.embedding.starts.principal_axes", lambda *_: None),
    "A temperature for each start": patch.object(Schedule, "varied", lambda _, dim, turn: 3.7 * dim**0.5),
    "Trials": _changed(trial_share=0.0),
    "Reheating": _changed(reheating_share=0.0),
    "Later rounds": _changed(first_round=10**9),
    "More work for tall matrices": _changed(tallest=1.0),
}


def run() -> None:
    changes = os.environ.get("SCHEDULE")
    for case in WARMING:
        certify.embed(case.matrix(), case.dim, threshold=case.threshold)
    usual, usual_seconds = _scored(nullcontext())
    header("Without", "Margin, geometric mean", "Least", "On", "Time")
    for name, change in ({changes: _changed(**json.loads(changes))} if changes else WITHOUT).items():
        margins, seconds = _scored(change)
        ratios = [margin / own for margin, own in zip(margins, usual, strict=True)]
        least, case = min(zip(ratios, GENERATED, strict=True), key=lambda pair: pair[0])
        cells = (f"{geometric_mean(ratios):.3f}", f"{least:.3f}", f"{case.title}, d = {case.dim}")
        row(name, *cells, f"{seconds / usual_seconds:.2f}")


def _scored(change: AbstractContextManager[object]) -> tuple[list[float], float]:
    """Returns each case's geometric mean over the seeds, and the seconds of all."""
    margins, began = [], time.perf_counter()
    with change:
        for case in GENERATED:
            found = (certify.embed(case.matrix(), case.dim, threshold=case.threshold, seed=seed) for seed in SEEDS)
            margins.append(geometric_mean(max(own.embedding.margin.lower, 1e-9) for own in found))
    return margins, time.perf_counter() - began

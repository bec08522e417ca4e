"""What `--save-core` does once the certificate is safe: it finds the core, writes it and says what it is."""

import os
from dataclasses import replace
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

from certify.api.outputs import AnswerFiles
from certify.cli.output import complain, live_progress, note, show
from certify.errors import InputError
from certify.formats.writing import write_matrix
from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix
from certify.questions.budget import Budget
from certify.questions.core import core_of
from certify.report.text.core import core_summary, describe_core
from certify.report.text.layout import wrapped


def find_and_save(
    certificate: Checked, files: AnswerFiles, budget: Budget, as_text: bool, quiet: bool
) -> dict[str, Any] | None:
    """Returns the core's part of the JSON, if there is one. Unless the answer is `as_text`, its sentence is a note."""
    assert files.core
    with budget.deferring_interrupt():
        with live_progress(quiet) as progress:
            core = core_of(certificate, files.options, replace(budget, progress=progress), files.core_queries)
        if core is None:
            complain(f"{files.core} was not written: only a trivial bound was proved, so no submatrix limits it")
            return None
        path = _written(core.matrix, files.core)
    sentence = describe_core(core, certificate.matrix)
    show(f"\n{wrapped(sentence)}") if as_text else note(sentence, quiet)
    note(f"Wrote {path}", quiet)
    return {"file": str(path)} | core_summary(core)


def _written(core: Matrix, path: Path) -> Path:
    """Only the core itself shows that some formats cannot hold it. An .npz under a free name then keeps the result."""
    try:
        write_matrix(core, path)
    except InputError as refusal:
        complain(refusal)
        names = (Path(f"{path}.{number}.npz" if number else f"{path}.npz") for number in count())
        path = next(filterfalse(os.path.lexists, names))
        write_matrix(core, path)
    return path

"""Everything that a program can rely on, as plain data.

`python tests/compat/surface.py FILE.json`, run at a release, pins it. A pinned file is never regenerated.
"""

import contextlib
import csv
import dataclasses
import inspect
import io
import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import typer

import certify
from certify.cli import main
from certify.cli.commands import app

STORED = Path(__file__).resolve().parents[1] / "certificates"

# Run in turn, in one folder.
COMMANDS = [
    "generate subsets 6 2 --json",
    "generate identity 4 -o four.npy",
    "info q.qrels --json",
    "info q.qrels --min-grade 2 --transpose --corpus-size 9 --json",
    "q.qrels --json",
    "run subsets-6-2.npz --dim 6 --spectral --theory --latex --save-embedding v.npz --json",
    "margin q.qrels --gap 1e-4 --json",
    "rank q.qrels --json",
    "embed subsets-6-2.npz --dim 2 --json",
    "embed subsets-6-2.npz --dim 6 --quantize int8 --save-embedding codes.npz --json",
    "embed subsets-6-2.npz --dim 5 --method sigmoid --steps 20 --json",
    "curve four.npy --dims 2,4 --target-margin 0.6 --json",
    "audit subsets-6-2.npz --documents v.npz --json -o alone.npz",
    "audit subsets-6-2.npz --documents v.npz --queries v.npz --truncate 4,full --quantize int8,none --lipschitz 2"
    " --table table.csv --save-queries best.npz --json",
    "plan --documents 1e6 --relevant 3 --json",
    "batch four.npy --dim 4 -o out --jobs 1 --json",
    "merge q.margin.cert.npz q.rank.cert.npz -o merged.npz --json",
    "verify q.cert.npz --matrix q.qrels --json",
    "verify q.cert.npz damaged.npz --json",
    "verify damaged.npz --json",
    "report q.cert.npz --pictures 0",
    "verify q.cert.npz --matrix four.npy",
    "verify q.cert.npz --require-margin 0.99",
    "margin four.npy --require-margin 0.4",
    "margin four.npy --require-margin 0.6",
    "batch damaged.npz -o failed --jobs 1",
    "absent.npz",
    "margin q.qrels --gap 2",
    "margin q.qrels --no-such-flag",
    "embed q.qrels",
    "--version",
]


def parameters(function):
    """The name, kind and default of each."""
    return [
        [part.name, part.kind.name, None if part.default is part.empty else repr(part.default)]
        for part in inspect.signature(function).parameters.values()
    ]


def public_names():
    found = {}
    for name in certify.__all__:
        value = getattr(certify, name)
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        found[name] = {"bases": [base.__name__ for base in value.__mro__[1:]]} if is_error else {}
        if not is_error or "__init__" in vars(value):
            found[name]["parameters"] = parameters(value)
    return found


def attributes():
    """By their path from a result, with the parameters of those that are methods."""
    found = {}

    def visit(value, path):
        if isinstance(value, tuple):
            for part in value:
                visit(part, f"{path}[{getattr(part, 'kind', '')}]")
        elif dataclasses.is_dataclass(value):
            if hasattr(value, "kind"):  # of a witness, only what the file stores
                names = ["kind", *(part.name for part in dataclasses.fields(value))]
            else:
                names = [name for name in dir(value) if not name.startswith("_") or name == "_repr_html_"]
            for name in names:
                part = getattr(value, name)
                found[f"{path}.{name}"] = parameters(part) if inspect.ismethod(part) else None
                if name not in ("transposed", "task", "witness", "reading"):
                    visit(part, f"{path}.{name}")

    for path in sorted(STORED.glob("format-1.*.cert.npz")):
        visit(certificate := certify.verify(path), "certificate")
        visit(certify.consequences(certificate), "consequences")
    visit(certify.plan(100, 2), "plan")
    visit(certify.read_matrix(np.eye(2)), "matrix")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        visit(certify.batch({"a": np.eye(2)}, output=folder, executor=thread), "batch")
    return dict(sorted(found.items()))


def flags():
    group = typer.main.get_command(app)
    return {
        name: {
            flag if flag.startswith("-") else f"argument {place}": {
                "required": part.required,
                "switch": bool(getattr(part, "is_flag", False)),
                "many": bool(part.multiple or part.nargs < 0),
            }
            for place, part in enumerate(command.params)
            for flag in (*part.opts, *part.secondary_opts)
        }
        for name, command in {"certify": group, **group.commands}.items()
    }


def outcomes(folder):
    """For each command: its exit status, and the keys of what it prints and of each file that it writes."""
    found = {}
    with contextlib.chdir(folder):
        Path("q.qrels").write_text("a 0 x 2\na 0 y 1\nb 0 y 2\nb 0 z 1\nc 0 z 3\nd 0 w 1\n")
        Path("damaged.npz").write_bytes(b"PK\x03\x04 and no more")
        for command in COMMANDS:
            before, out = set(Path().rglob("*")), io.StringIO()
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
                try:
                    main(command.split())
                except SystemExit as ended:
                    status = int(ended.code)
            keys = list(_keys(json.loads(out.getvalue()), "stdout")) if "--json" in command else []
            keys += [key for path in set(Path().rglob("*")) - before for key in _keys_in(path)]
            found[command] = {"status": status, "keys": sorted(set(keys))}
    return found


def _keys(value, path):
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _keys(part, f"{path}.{key}")
    elif isinstance(value, list):
        for part in value:
            yield from _keys(part, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
    yield path


def _keys_in(path):
    yield str(path)
    if path.suffix == ".json":
        yield from _keys(json.loads(path.read_text()), str(path))
    elif path.suffix == ".csv":
        yield from (f"{path}.{name}" for name in next(csv.reader(path.read_text().splitlines())))
    elif path.suffix == ".npz":
        with np.load(path) as file:
            if "manifest.json" in file:
                yield from _keys(json.loads(file["manifest.json"])["record"], f"{path}.record")
            else:
                yield from (f"{path}.{name}" for name in file)


if __name__ == "__main__":
    scratch = tempfile.mkdtemp()
    surface = {"names": public_names(), "attributes": attributes(), "flags": flags(), "commands": outcomes(scratch)}
    shutil.rmtree(scratch)
    entries = (
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "\n}"
        for part, found in surface.items()
    )
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(entries) + "\n}\n")

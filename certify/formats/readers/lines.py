"""Formats with a grammar of their own for each line. Features and attributes are left out.

a b {'weight': 2}                       a networkx edge list
2 qid:10 1:0.3 2:0.7 #docid = GX001     LETOR
0,2 1:0.5 7:1                           svmlight: each line is a query, and each label a document
4 3 5                                   a header of rows, features and labels above such lines: extreme classification
4 5                                     a header of rows and labels above lines of `label:grade`: its label files
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import dropwhile
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from certify.errors import InputError
from certify.formats.arrays import from_array
from certify.formats.catalog import LETOR, SVMLIGHT, SVMLIGHT_HEADER, edge_in
from certify.formats.limits import require_shape
from certify.formats.qrels import Qrels, from_lists
from certify.formats.refusals import Undecided
from certify.formats.text import Line, Text
from certify.formats.values import number_in
from certify.options import ReadOptions

_WEIGHT = re.compile(r"""['"]weight['"]:\s*(?:np\.\w+\()?([^,)}]*)""")
_DOCUMENT = re.compile(r"#.*\bdoc_?id\s*[=:]\s*(\S+)", re.IGNORECASE)


def read_edges(text: Text, options: ReadOptions) -> Qrels:
    """As in a graph, every edge is a positive, unless `--min-grade` asks for the weights."""
    is_weighted = options.min_grade is not None

    def weight(attributes: str) -> object:
        return found[1] if is_weighted and (found := _WEIGHT.search(attributes)) else 1

    edges = _matches(text.filled_lines(), edge_in, "two nodes, and then their attributes in braces")
    lists = ((number, source, [(target, weight(attributes))]) for number, (source, target, attributes) in edges)
    note = "weights are the grades, and 1 where none is given" if is_weighted else "attributes were left out"
    return from_lists(lists, "a networkx edge list", options).noting(note)


def read_letor(text: Text, options: ReadOptions) -> Qrels:
    """Where no line names its document, `--format letor` makes each line a document of its own."""
    found = _matches(text.filled_lines(), LETOR.fullmatch, "a grade, qid:QUERY, and then index:value pairs")
    lines = [
        (number, own["query"], (named := _DOCUMENT.search(own[0])) and named[1], own["grade"]) for number, own in found
    ]
    unnamed, places = [number for number, _, document, _ in lines if not document], Counter[str]()
    if unnamed and len(unnamed) < len(lines):
        raise InputError(f"line {unnamed[0]} lacks the remark `#docid = ...` that names the document in other lines")
    if unnamed and options.format != "letor":
        reason = "it has qid: and no `#docid = ...`, so each line would be a document that no other query has"
        raise Undecided(reason, {"format": "letor"})

    def own_document(query: str) -> str:
        places[query] += 1
        return f"{query}-{places[query]}"

    lists = ((number, query, [(document or own_document(query), grade)]) for number, query, document, grade in lines)
    qrels = from_lists(lists, "LETOR judgements", options)
    return qrels.noting("each line is a document of its own") if unnamed else qrels


def read_svmlight(text: Text, options: ReadOptions) -> Qrels:
    """Without a header nothing says how many labels there are, so they are ids. With one, it counts blank lines too."""
    lines = list(dropwhile(lambda line: line[1].isspace() or line[1].lstrip().startswith("#"), text.lines()))
    header = SVMLIGHT_HEADER.fullmatch(lines[0][1].partition("#")[0]) if lines else None
    in_features = bool(header and header[2] is None)
    found = _matches(lines[bool(header) :], SVMLIGHT.fullmatch, "labels separated by commas, then index:value pairs")
    examples = [(number, None if own[0].isspace() else _labels(number, own, in_features)) for number, own in found]
    filled = [(number, labels) for number, labels in examples if labels is not None]
    if not header:
        lists = ((number, row, labels) for row, (number, labels) in enumerate(filled))
        qrels = replace(from_lists(lists, "svmlight labels", ReadOptions()), query_ids=None)
        skipped = sum(labels is None and number < filled[-1][0] for number, labels in examples)
        return qrels.noting(f"blank lines between examples ({skipped:,}) are not rows") if skipped else qrels
    require_shape(shape := (int(header[1]), int(header[3])))
    if len(filled) != shape[0] and (len(examples) < shape[0] or any(labels for _, labels in examples[shape[0] :])):
        raise InputError(f"its header promises {shape[0]:,} rows, and it holds {len(filled):,}")
    kept = enumerate(filled if len(filled) == shape[0] else examples[: shape[0]])
    entries = [(number, row, *pair) for row, (number, labels) in kept for pair in labels or ()]
    for number, _, label, _ in (entry for entry in entries if not 0 <= entry[2] < shape[1]):
        raise InputError(f"line {number}: the header allows labels from 0 to {shape[1] - 1}, not {label}")
    _, rows, columns, grades = np.array(entries, float).reshape(-1, 4).T
    matrix = coo_array((grades, (rows.astype(int), columns.astype(int))), shape)
    return from_array(matrix, "extreme-classification labels")


def _labels(number: int, found: re.Match[str], in_features: bool) -> list[tuple[int, float | None]]:
    if not in_features:
        return [(int(label.partition(".")[0]), 1) for label in found["labels"].split(",")] if found["labels"] else []
    pairs = [(int(label), number_in(grade)) for label, grade in re.findall(r"(\d+):(\S+)", found["features"])]
    if found["labels"] or any(grade is None for _, grade in pairs):
        raise InputError(f"line {number}: expected label:grade pairs")
    return pairs


def _matches(lines: Iterable[Line], parse: Callable[[str], Any], expected: str) -> Iterator[tuple[int, Any]]:
    for number, line in (line for line in lines if not line[1].lstrip().startswith(("#", "%", "//", "```"))):
        if not (found := parse(line)):
            raise InputError(f"line {number}: expected {expected}")
        yield number, found

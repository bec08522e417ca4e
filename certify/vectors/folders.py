"""Which files of a folder are shards, and which hold their ids."""

import json
import os
import re
import string
from dataclasses import dataclass, field
from pathlib import Path

from numpy.lib.format import open_memmap

from certify.errors import InputError
from certify.formats.sources import content_of
from certify.formats.text import Text
from certify.formats.values import listed
from certify.proof.archive import DAMAGE
from certify.vectors.readers import ARRAYS, CROP, INDEXES, READERS, STORES, TEXTS, suffix_of

_ID_SUFFIXES = (".txt", ".npy", ".json", ".jsonl", ".tsv", ".csv", ".ids")
_ID_WORD = re.compile(r"(doc|document|corpus|passage|query|p|q)?ids?")
# The names of sets that people keep beside a corpus, or split one into.
_SET = re.compile(r"quer(?=y|ies)|(q|qry|questions?|topics?|x[qt]|learn|train|dev|val|valid|validation|test)$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_YEAR = re.compile(r"(19|20)\d\d[-_.]")
_SERIES = re.compile(r"(?P<name>.*?)(?P<number>\d+)[-_. ]?of[-_. ]?(?P<count>\d+)")  # as in train-00000-of-00002
_FILLERS = {"doc", "docs", "document", "corpus", "passage", "query", "part", "shard", "chunk", "batch"}
_SIDE_FILES = {"readme", "license", "licence", "notes", "config", "corpus", "queries", "metadata"}


@dataclass(frozen=True)
class Files:
    shards: list[Path]
    id_files: list[Path] = field(default_factory=list)  # whether or not they belong to a shard
    listings: list[Path] = field(default_factory=list)  # read to find the shards


def files_in(folder: Path, but: Path | None) -> Files:
    """With their numbers in order: part-2 comes before part-10."""
    files = [file for file in folder.iterdir() if not file.name.startswith(".")]
    files = [file for file in files if but is None or file.resolve() != but.resolve()]
    files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), file.name))
    id_files = list(filter(_holds_ids, files))
    others = [file for file in files if file not in id_files]
    if shards := [file for file in others if suffix_of(file) in ARRAYS]:
        return Files(shards, id_files)
    if (folder / "dataset_dict.json").is_file():
        splits = listed(file.name for file in files if file.is_dir())
        raise InputError(f"it holds a dataset for each split ({splits}); pass the folder of one")
    if (state := folder / "state.json").is_file() and any(suffix_of(file) == ".arrow" for file in files):
        return Files(_listed_in(state), listings=[state])
    shards = _of_the_first_kind([file for file in others if not _is_side_file(file)]) or _of_the_first_kind(others)
    if not shards:
        raise InputError(f"the folder holds no file of vectors ({', '.join(READERS)})")
    return Files(shards, id_files)


def require_one_corpus(shards: list[Path]) -> None:
    """Raises InputError if the names of a folder's shards show that they are less than one set of vectors, or more."""
    names = [shard.name for shard in shards]
    series = [_SERIES.match(name.lower()) for name in names]
    stems = {own and re.sub(r"\d+", "", own["name"]) for own in series}
    sets = {frozenset(own[0] for word in _WORD.findall(name) if (own := _SET.match(word.lower()))) for name in names}
    if len(stems) > 1 or len(sets) > 1 or (len(names) > 1 and any(CROP.fullmatch(name.lower()) for name in names)):
        raise InputError(
            f"its files are not the shards of one set ({listed(names)}); pass one, give each set a folder, or to join"
            " them name them part-0, part-1 and so on"
        )
    for name, count in {own.group("name", "count") for own in series if own}:
        numbers = [int(own["number"]) for own in series if own and own.group("name", "count") == (name, count)]
        if len(numbers) != int(count) or numbers not in ([*range(len(numbers))], [*range(1, len(numbers) + 1)]):
            raise InputError(f"it needs {int(count):,} shards, and has {listed(names)}")
    if not any(series) and (missing := _first_gap(names)):
        raise InputError(f"the shard with the number {missing} is missing from {listed(names)}")


def _first_gap(names: list[str]) -> int | None:
    """Names may first differ in a number that counts them. One that is far above their count is a first row instead."""
    start = os.path.commonprefix(names).rstrip(string.digits)  # noqa: RUF071
    numbers = {int(own[0]) for name in names if (own := re.match(r"\d+", name.removeprefix(start)))}
    if len(numbers) < len(names) or max(numbers) > 2 * len(names) or _YEAR.search(start):
        return None
    return min(set(range(min(numbers), max(numbers))) - numbers, default=None)


def id_files_of(files: Files) -> dict[Path, Path]:
    """One for each shard, or none at all."""
    words = {shard: _words(shard) for shard in files.shards}
    owners = {file: _owners(file, words) for file in files.id_files}
    paired: dict[Path, Path] = {}
    for file, shards in owners.items():
        if len(shards) > 1:
            raise InputError(f"{file.name} could hold the ids of any of {listed(shard.name for shard in shards)}")
        if shards and paired.setdefault(shards[0], file) != file:
            raise InputError(f"the ids of {shards[0].name} could be in {paired[shards[0]].name} or in {file.name}")
    if paired and (lacking := [shard for shard in files.shards if shard not in paired]):
        raise InputError(f"{lacking[0].name} has no id file, and other shards have one")
    for file in (file for file, shards in owners.items() if not shards):
        if (paired and _numbers(_words(file))) or (not paired and suffix_of(file) == ".npy"):
            raise InputError(f"{file.name} belongs to no one shard; if it holds all ids, pass it as the file of ids")
    return paired


def _listed_in(state: Path) -> list[Path]:
    """By `save_to_disk`. Other Arrow files there are the caches of later steps."""
    entries = json.loads(Text(content_of(state)).utf8)["_data_files"]
    if not entries:
        raise InputError("the dataset has no rows")
    return [state.with_name(entry["filename"]) for entry in entries]


def _of_the_first_kind(files: list[Path]) -> list[Path]:
    """An index or a text beside other vectors is a copy of them, or something else."""
    kinds = (STORES, INDEXES, *([suffix] for suffix in TEXTS))
    return next(filter(None, ([file for file in files if suffix_of(file) in kind] for kind in kinds)), [])


def _is_side_file(file: Path) -> bool:
    return suffix_of(file) in TEXTS and file.name.partition(".")[0].lower() in _SIDE_FILES


def _holds_ids(file: Path) -> bool:
    words, suffix = _words(file), suffix_of(file)
    if suffix not in _ID_SUFFIXES or "with" in words or not (suffix == ".ids" or any(map(_ID_WORD.fullmatch, words))):
        return False
    try:
        return suffix != ".npy" or open_memmap(file, mode="r").ndim == 1
    except DAMAGE:
        return True


def _owners(file: Path, shards: dict[Path, list[str]]) -> list[Path]:
    """By the same name, as with part-0.ids.txt, or else by the same numbers, as with ids_0.txt."""
    words = [word for word in _words(file) if not _ID_WORD.fullmatch(word)]
    if same := [shard for shard, own in shards.items() if words in (own, [*own, shard.suffix[1:].lower()])]:
        return same
    numbers, rest = _numbers(words), set(words) - _FILLERS
    return [
        shard
        for shard, own in shards.items()
        if numbers and _numbers(own)[-len(numbers) :] == numbers and rest <= {*own}
    ]


def _words(file: Path) -> list[str]:
    """Of its name without the suffix. Numbers lose their leading zeros."""
    words = re.findall(r"[^\W\d_]+|\d+", Path(file.name.lower().removesuffix(".gz")).stem)
    return [str(int(word)) if word.isdecimal() else word for word in words]


def _numbers(words: list[str]) -> list[str]:
    return [word for word in words if word.isdecimal()]

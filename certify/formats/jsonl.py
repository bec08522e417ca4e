"""MTEB's JSON Lines: an object with `query-id`, `corpus-id` and `score` on each line."""

import json
from functools import lru_cache

from certify.errors import InputError
from certify.formats.judgements import Judgements, grade_of, id_of, named_fields
from certify.formats.reading import Reading
from certify.formats.text import Lines

_fields = lru_cache(maxsize=64)(named_fields)


def read(lines: Lines) -> Reading:
    judgements = Judgements()
    decoder = json.JSONDecoder(object_pairs_hook=tuple)  # keeps a repeated key, which is then ambiguous
    for number, line in lines:
        try:
            pairs = decoder.decode(line)
            places = _fields(tuple(key for key, _ in pairs)) if isinstance(pairs, tuple) else None
            if places is None:
                raise ValueError('expected an object with one each of "query-id", "corpus-id" and "score"')
            query, document, grade = (pairs[place][1] for place in places)
            judgements.add(id_of(query), id_of(document), grade_of(grade))
        except json.JSONDecodeError as error:
            raise InputError(f"line {number} is not one whole JSON object: {error.msg}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {number}: {error}") from error
    return judgements.reading("MTEB JSONL")

"""The options that might read a table which has no one reading. `refusals.offering` keeps those that do."""

from collections.abc import Iterator
from itertools import combinations

from certify.formats.columns import Column
from certify.formats.names import DOCUMENT, LISTER, place_of
from certify.formats.refusals import TOP_K, Offer, Undecided
from certify.formats.tables import cell_lists, kinds
from certify.formats.tables.outline import Outline
from certify.formats.values import LEVEL, are_distinct, are_iterations

MOST_IDS, MOST_COLUMNS = 3, 12  # that are tried as ids, and that are looked at


def refusal(outline: Outline, reason: str, *first: Offer) -> Undecided:
    return Undecided(reason, *first, *_offers(outline))


def _offers(outline: Outline) -> Iterator[Offer]:
    """Yields the likeliest first, by the first rows."""
    cells = {place: own for place in range(min(outline.width, MOST_COLUMNS)) if any(own := outline.column(place))}
    columns = {place: Column.of(own) for place, own in cells.items()}
    numbers = [at for at in cells if kinds.has_numbers(columns[at]) or any(map(cell_lists.holds_numbers, cells[at]))]
    digits = [place for place in numbers if kinds.fits_grade_scale(columns[place])]
    formats = _formats(outline, numbers, digits) if outline.sheet.is_ordered else []

    def named(*places: int) -> list[str]:
        names = [str(outline.names[place]) if outline.names else "" for place in places]
        can_be_typed = are_distinct(outline.names) and all(n and "," not in n and not n.isdecimal() for n in names)
        return names if can_be_typed else list(map(outline.number_of, places))

    for rank, pair in enumerate(_pairs(outline, columns, digits)):
        others = [place for place in numbers if place not in pair and (place > pair[1] or outline.names)]
        yield from ({"columns": named(*pair, place)} for place in [at for at in others if at in digits][:2])
        query, documents = named(*pair)
        fields = [f"{documents}.{key}" for key in cell_lists.unknown_keys(cells[pair[1]])[:MOST_IDS]]
        amounts = [named(*pair, place) for place in others if place not in digits and not rank][:1]
        yield from ({"columns": own} for own in (*amounts, *([query, field] for field in fields or [documents])))
        if not rank:
            runs = [{"columns": named(*pair, place)} | TOP_K for place in others[-1:] if amounts or outline.names]
            yield from (*runs, *(run | {"format": "distances"} for run in runs if outline.is_known))
            yield from formats
            formats = []
    yield from formats


def _pairs(outline: Outline, columns: dict[int, Column], digits: list[int]) -> list[tuple[int, int]]:
    """Fractions and TREC's iteration are no ids. Times seldom are, and digits are seldom documents."""
    if (query := place_of(LISTER, outline.names)) is not None:
        document = place_of(DOCUMENT, outline.names)
        return [(query, place) for place in columns if place != query and document in (None, place)]
    ids = [place for place, column in columns.items() if not kinds.has_fractions(column)]
    ids = [place for place in ids if place == ids[0] or not are_iterations(columns[place].values)]
    times = [place for place in ids if kinds.is_date(columns[place])]
    pairs = list(combinations(sorted(sorted(ids, key=times.__contains__)[:MOST_IDS]), 2))
    pairs = [pair for pair in pairs if pair[1] not in digits or pair == pairs[0] or times]
    return sorted(pairs, key=lambda pair: pair[0] in times or pair[1] in times)


def _formats(outline: Outline, numbers: list[int], digits: list[int]) -> list[Offer]:
    if outline.width in (2, 3) and all(LEVEL.fullmatch(str(cell)) for cell in outline.column(1)):
        return [{"format": "topic"}]
    formats = ["dense"] if len(numbers) >= outline.width - 1 else []
    if not (any(digits) or outline.is_known):
        formats[:0] = ["training", "lists", "sets"] if outline.width == 3 else ["lists", "sets"]
    return [{"format": format} for format in formats]

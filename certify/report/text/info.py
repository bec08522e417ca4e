"""The text of `certify info`."""

from collections.abc import Iterator

from certify.measure.info import Grades, Profile, Side
from certify.proof.matrix import Matrix
from certify.report.numbers import counted
from certify.report.text.certificate import describe_matrix
from certify.report.text.layout import wrapped


def describe_profile(matrix: Matrix, found: Profile) -> str:
    paragraphs = map(wrapped, [describe_matrix(matrix), *_lines(found)])
    return "\n".join([*paragraphs, f"SHA-256 of the entries: {matrix.sha256}"])


def _lines(found: Profile) -> Iterator[str]:
    if found.grades:
        yield f"Grades: {_grades(found.grades)}."
    for name, side in (("query", found.queries), ("document", found.documents)):
        spread = f"{side.least_weight:,} to {side.most_weight:,}, median {side.median_weight:g}"
        yield f"Positives per {name}: {spread}; {side.without_positives:,} with none."

    duplicates = [counted(found.repeated_judgements, "repeated judgement")]
    if found.merged_shape:
        duplicates += [_copies(found.queries, "query", "queries"), _copies(found.documents, "document", "documents")]
    yield f"Duplicates: {'; '.join(duplicates)}."
    queries, documents = found.blocks.largest
    largest = f", the largest of {counted(queries, 'query', 'queries')} x {counted(documents, 'document')}"
    yield f"Blocks that share no positive: {found.blocks.count:,}{largest if found.blocks.count else ''}."
    if found.merged_shape:
        yield "Merged shape: {:,} x {:,}.".format(*found.merged_shape)


def _grades(grades: Grades) -> str:
    if grades.counts is None:
        return f"{grades.distinct:,} different ones, from {grades.least:g} to {grades.most:g}"
    return ", ".join(f"{grade} ({counted(count, 'time')})" for grade, count in grades.counts.items())


def _copies(side: Side, singular: str, plural: str) -> str:
    opposite = f" and {side.complements:,} complementary" if side.complements else ""
    return f"{counted(side.copies or 0, singular, plural)} equal{opposite} to another"

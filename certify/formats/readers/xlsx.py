"""Excel workbooks, through openpyxl."""

import io
import warnings
import zipfile
from typing import Any

from certify.errors import InputError
from certify.formats.extras import optional
from certify.formats.limits import charge, reserve
from certify.formats.qrels import Qrels
from certify.formats.sources import BYTE, CHUNK
from certify.formats.tables import detection
from certify.formats.tables.fields import is_number, listed
from certify.formats.tables.sheet import Row, Sheet, cell_of, used
from certify.options import ReadOptions
from certify.proof.archive import require_deflate

MOST_ROWS = 2**20  # Excel's own limit
# The prices of an element of XML, and of a cell, which takes no room in the file if it is empty.
ELEMENT, CELL = 400, 60


def read(content: bytes, options: ReadOptions) -> Qrels:
    filled = _filled_sheets(content, options.key)
    sheets = {name: rows for name, rows in filled.items() if not _is_prose(rows)} or filled
    if len(sheets) != 1:
        raise InputError(f"it has several sheets ({listed(sheets)}); pick one with --key" if sheets else "it is empty")
    [(name, rows)] = sheets.items()
    width = max(len(cells) for _, cells in rows)
    reserve("cells", CELL * width * len(rows))
    for _, cells in rows:
        cells += [""] * (width - len(cells))
    qrels = detection.read(Sheet(lambda: iter(rows), f"from the xlsx sheet {name!r:.40}"), options)
    prose = [other for other in filled if other != name]
    return qrels.noting(f"sheets without a table were left out ({listed(prose)})") if prose else qrels


def _is_prose(rows: list[Row]) -> bool:
    return all(len(cells) == 1 and not is_number(cells[0]) for _, cells in rows)


def _filled_sheets(content: bytes, key: str | None) -> dict[str, list[Row]]:
    openpyxl = optional("openpyxl")
    try:
        _charge_xml(content)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it skips
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if key is not None and key not in sheets:
                raise InputError(f"it has no sheet {key!r:.40}; --key may be one of: {listed(sheets)}")
            return {name: rows for name in ([key] if key else sheets) if (rows := _rows(sheets[name]))}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl and the XML parsers below it raise every kind
        raise InputError(f"the workbook is damaged: {error}") from error


def _charge_xml(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        require_deflate(file)
        charge("unpacked XML", BYTE * sum(member.file_size for member in file.infolist()))
        for member in file.infolist():
            with file.open(member) as stream:
                while chunk := stream.read(CHUNK):
                    charge("unpacked XML", ELEMENT * (chunk.count(b"<") - chunk.count(b"</")))


def _rows(sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # some writers declare too few, and openpyxl would stop there
    rows = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MOST_ROWS:
            raise InputError(f"a sheet is past the limit of {MOST_ROWS:,} rows")
        charge("cells", CELL * len(values))
        cells = [_cell(cell_of(value)) for value in values]
        if count := used(cells):
            rows.append((number, cells[:count]))
    return rows


def _cell(value: object) -> object:
    """As in the sheet's CSV. A date stays one, so that an id that Excel took for a date is refused."""
    return str(value).strip() if isinstance(value, str | float) else value

"""What fastexcel does not tell of a sheet: its size, errors, formulas and merged cells.

An xlsx file is a zip archive with a file of XML for each sheet (ECMA-376, part 1, section 18.3).
A cell is <c r="B2" t="type"><f>formula</f><v>saved value</v></c>.
"""

import io
import re
import zipfile
from collections.abc import Iterable
from posixpath import join
from xml.etree import ElementTree

from clearwood.table import limits

_SHEET = r"xl/worksheets/[^/]+\.xml"
_ADDRESS = rb"([A-Z]{1,3})(\d{1,9})"
_ERROR = re.compile(rb"""( t=["'])e(["'][^<>]*+>)""")
_FORMULA = re.compile(
    rb'<(?:\w+:)?c r="%s"([^<>]*+)>\s*+<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+'
    rb"(?:<(?:\w+:)?v>([^<]*+))?" % _ADDRESS
)

Cell = tuple[int, int]  # Its column and its row, each from 0.


def check_size(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can ask for gigabytes."""
    limits.check_bytes(sum(member.file_size for member in archive.infolist()))
    per_cell = limits.PER_CELL_OF_A_WORKBOOK
    for member in archive.namelist():
        if not re.fullmatch(_SHEET, member):
            continue
        with archive.open(member) as file:
            start = file.read(4096)
            rows, columns = _extent(re.findall(rb'<dimension ref="\w+:%s"' % _ADDRESS, start))
            # The stated size counts formatted empty cells too.
            if not 0 < rows * columns * per_cell <= limits.memory():
                filled = re.finditer(rb'<(?:\w+:)?c r="%s"[^>/]*>' % _ADDRESS, start + file.read())
                limits.check_shape(*_extent(cell.groups() for cell in filled), per_cell)


def with_errors_as_text(archive: zipfile.ZipFile) -> bytes | None:
    """The workbook with #N/A and its kin as text, or None if it has none.

    fastexcel would give an empty cell for an error that it knows, and fail at one that it does not.
    """
    sheets = [member for member in archive.namelist() if re.fullmatch(_SHEET, member)]
    if not any(_ERROR.search(archive.read(member)) for member in sheets):
        return None
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for member in dict.fromkeys(archive.namelist()):
            part = archive.read(member)
            copy.writestr(member, _ERROR.sub(rb"\1str\2", part) if member in sheets else part)
    return content.getvalue()


class SheetXml:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._xml = self._book = b""
        if "xl/workbook.xml" not in archive.namelist():  # fastexcel also reads .ods and .xlsb.
            return
        self._book = archive.read("xl/workbook.xml")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        files = {link.get("Id"): join("/xl", link.get("Target", ""))[1:] for link in links}
        for sheet in ElementTree.fromstring(self._book).iterfind(".//{*}sheet"):
            if sheet.get("name") == name:
                member = next((files.get(v) for k, v in sheet.items() if k.endswith("}id")), None)
                self._xml = archive.read(member) if member in archive.namelist() else b""

    def merged(self) -> list[tuple[Cell, Cell]]:
        """The first and the last cell of each merged range."""
        ranges = re.findall(rb'mergeCell ref="%s:%s"' % (_ADDRESS, _ADDRESS), self._xml)
        return [(_cell(*each[:2]), _cell(*each[2:])) for each in ranges]

    def uncomputed(self) -> list[Cell]:
        """The formulas that were saved by a program that cannot work them out."""
        if not re.search(rb"f[ >]", self._xml[self._xml.find(b"sheetData") :]):
            return []
        formulas = _FORMULA.findall(self._xml)
        # Such a program saves no value, or else saves 0 and asks for all to be worked out again.
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', self._book)
        computed = {letters for letters, _, _, value in formulas if value not in (b"", b"0")}
        return [
            _cell(letters, row)
            for letters, row, attributes, value in formulas
            if (value == b"" and b't="' not in attributes.replace(b't="n"', b""))
            or (value == b"0" and is_stale and letters not in computed)
        ]


def _cell(letters: bytes, number: bytes) -> Cell:
    column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
    return column - 1, int(number) - 1


def _extent(addresses: Iterable[tuple[bytes, ...]]) -> tuple[int, int]:
    """The rows and columns needed to hold cells such as (b"AB", b"12")."""
    rows, last = 0, b""
    for letters, number in addresses:
        rows, last = max(rows, int(number)), max(last, letters.rjust(3, b"@"))
    return rows, _cell(last, b"1")[0] + 1

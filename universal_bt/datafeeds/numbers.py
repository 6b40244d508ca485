"""Numbers as files spell them: currency signs, thousands marks, decimal commas, and words for a blank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools, Floats
from ..errors import DataError

PADDING = " \t\xa0\u202f\u200b\ufeff\"'"
BLANKS = ("", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "#n/a", "#n/a n/a", "#nv", "nan", "null", "none")
CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺฿₪]|USD|EUR|GBP|GBX|GBp|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|CNY|HKD|BRL|zł|kr\.?|Rs\.?"

_NOISE = rf"{CURRENCY}|[\s\pZ'\x{{2019}}\"+]|^="
_SCALES = {"%": 1e-2, "K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9}
_SPELLINGS = {
    mark: rf"^-?((\d+|[1-9]\d{{0,2}}(\{other}\d{{2,3}})*\{other}\d{{3}})(\{mark}\d*)?|\{mark}\d+)([eE]-?\d+)?$"
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Numbers:
    """A column as floats, blank where a cell holds no number."""

    values: Floats
    unread: Bools
    """The cells that hold something else."""
    percent: bool = False
    """Whether a cell had a % sign, and so was divided by 100."""


def read_numbers(columns: Sequence[pa.Array], decimal: str | None, point_is_usual: bool) -> list[Numbers]:
    """Columns of one table, under the one decimal mark that fits them all.

    Where the cells leave the mark open, as `1.234` does, it is a point if `point_is_usual`, and an error otherwise.
    """
    plain = [_plain(column) for column in columns]
    if decimal != "," and (decimal or point_is_usual) and all(numbers is not None for numbers in plain):
        return [numbers for numbers in plain if numbers is not None]
    spelt = {
        position: _Spelt(column)
        for position, column in enumerate(columns)
        if pa.types.is_string(column.type) and (plain[position] is None or decimal == "," or not point_is_usual)
    }
    mark = decimal or _mark(columns, spelt, point_is_usual)
    return [spelt[n].read(mark) if n in spelt or numbers is None else numbers for n, numbers in enumerate(plain)]


def blank_cells(cells: pa.Array) -> Bools:
    """Where text is empty, or a word for no value."""
    return _bools(pc.is_in(pc.utf8_lower(pc.utf8_trim(cells, PADDING)), pa.array([*BLANKS, None])))


def _plain(cells: pa.Array) -> Numbers | None:
    """The quick way, for a column in which every cell is blank or as Python would write it."""
    try:
        values = pc.cast(cells, pa.float64(), safe=False)
    except pa.ArrowInvalid:
        try:
            values = pc.cast(pc.if_else(blank_cells(cells), None, pc.utf8_trim(cells, PADDING)), pa.float64())
        except pa.ArrowInvalid:
            return None
    return Numbers(values.to_numpy(zero_copy_only=False), np.zeros(len(cells), dtype=np.bool_))


class _Spelt:
    """A column of text with all but its digits and marks taken off."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells
        bare = pc.replace_substring_regex(pc.replace_substring(pc.fill_null(cells, ""), "\u2212", "-"), _NOISE, "")
        if pc.starts_with(bare, "(").true_count:
            bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")
        self._suffix = pc.index_in(pc.utf8_slice_codeunits(bare, -1), pa.array(list(_SCALES)))
        self._bare = pc.if_else(pc.is_valid(self._suffix), pc.utf8_slice_codeunits(bare, 0, -1), bare)
        self.fits = {mark: _bools(pc.match_substring_regex(self._bare, form)) for mark, form in _SPELLINGS.items()}

    def having(self, mark: str) -> Bools:
        return _bools(pc.match_substring(self._bare, mark))

    def read(self, mark: str) -> Numbers:
        digits = pc.replace_substring(pc.if_else(self.fits[mark], self._bare, None), "," if mark == "." else ".", "")
        values = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64()).to_numpy(zero_copy_only=False)
        suffix = pc.fill_null(self._suffix, len(_SCALES)).to_numpy()
        with np.errstate(over="ignore"):
            values = values * np.array([*_SCALES.values(), 1.0])[suffix]
        return Numbers(
            values, ~self.fits[mark] & ~blank_cells(self.cells), bool((self.fits[mark] & (suffix == 0)).any())
        )


def _mark(columns: Sequence[pa.Array], spelt: dict[int, _Spelt], point_is_usual: bool) -> str:
    def example(mark: str, other: str) -> str | None:
        return _first([(each.cells, each.fits[mark] & ~each.fits[other]) for each in spelt.values()])

    point, comma = example(".", ","), example(",", ".")
    doubtful = _first([(each.cells, each.fits["."] & each.having(",")) for each in spelt.values()])
    if (comma or doubtful) and len(spelt) < len(columns):  # The columns that were read the quick way have a say too.
        spelt |= {n: _Spelt(cells) for n, cells in enumerate(columns) if n not in spelt and cells.type == pa.string()}
        point = point or example(".", ",")
    if point and comma:
        raise DataError(f"The numbers mix decimal points ({point!r}) and decimal commas ({comma!r}). Use one mark.")
    if point or comma:
        return "." if point else ","
    if not point_is_usual:
        doubtful = doubtful or _first([(each.cells, each.fits["."] & each.having(".")) for each in spelt.values()])
    if doubtful:
        raise DataError(
            f"The number {doubtful!r} is ambiguous: no number shows whether its mark is a decimal mark or groups "
            "thousands. Give the decimal mark with decimal='.' or ',' (--decimal)."
        )
    return "."


def _first(columns: Sequence[tuple[pa.Array, Bools]]) -> str | None:
    return next((str(cells[int(chosen.argmax())].as_py()) for cells, chosen in columns if chosen.any()), None)


def _bools(flags: pa.Array) -> Bools:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)

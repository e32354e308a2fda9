"""A solver's arrays as tables, and a table as CSV text or named arrays."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from sgdtui.arrays import Array
from sgdtui.law import Marginal
from sgdtui.result import Solution

KINDS = ("", "quasi-stationary", "basins", "frames", "paths", "by-loss")  # first, the laws

_CELLS = ("left", "right", "mass", "density")
_ROWS_AT_ONCE = 1 << 14


class Table(NamedTuple):
    """Blocks of rows, each with one number as its first column and arrays as the rest."""

    header: tuple[str, ...]
    blocks: list[tuple[float, tuple[Array, ...]]]


def of(solution: Solution) -> dict[str, Table]:
    """The tables that a solution has rows for, by kind."""
    shape, basins, paths = solution.quasi_stationary, solution.basins, solution.paths
    laws = [_cells(law.marginals[0]) for law in solution.laws]
    chances = [(basins.x, chance) for chance in basins.chances] if basins else []
    series = {"x": paths.x, "average": paths.average, "active": paths.active} if paths else {}
    columns = {name: values for name, values in series.items() if values is not None}
    runs = [(paths.steps, *run) for run in zip(*columns.values(), strict=True)] if paths else []
    found = (
        Table(("law", *_CELLS), list(enumerate(laws))),
        Table(("law", *_CELLS), [(0, _cells(shape))] if shape else []),
        Table(("law", "x", "chance"), list(enumerate(chances))),
        Table(("steps", *_CELLS), [(f.steps, _cells(f.marginal)) for f in solution.frames]),
        Table(("path", "steps", *columns), list(enumerate(runs))),
        Table(("law", "loss", *_CELLS), list(_by_loss(solution))),
    )
    return {kind: table for kind, table in zip(KINDS, found, strict=True) if table.blocks}


def as_csv(table: Table) -> Iterator[bytes]:
    """The table in pieces. Each number has the fewest digits that read back to the same bits."""
    yield ",".join(table.header).encode()
    for first, columns in table.blocks:
        opening = f"\n{first},".encode()
        for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
            pieces = (column[start : start + _ROWS_AT_ONCE].tolist() for column in columns)
            rows = _encoder().dump_json(list(zip(*pieces, strict=True)))[2:-2]
            rows = rows.replace(b"Infinity", b"inf").replace(b"NaN", b"nan")
            yield opening + rows.replace(b"],[", opening)
    yield b"\n"


def as_arrays(tables: Mapping[str, Table]) -> dict[str, Any]:
    """Each column as an array: `mass` for the laws, `frames.mass` for the frames."""
    arrays = {}
    for kind, (header, blocks) in tables.items():
        firsts, rest = zip(*blocks, strict=True)
        first = np.repeat(firsts, [len(columns[0]) for columns in rest])
        columns = (first, *map(np.concatenate, zip(*rest, strict=True)))
        for name, column in zip(header, columns, strict=True):
            arrays[f"{kind}.{name}" if kind else name] = column
    return arrays


def _by_loss(solution: Solution) -> Iterator[tuple[float, tuple[Array, ...]]]:
    for index, law in enumerate(solution.laws):
        for loss, mass in enumerate(() if law.by_loss is None else law.by_loss):
            columns = _cells(Marginal(law.marginals[0].edges, mass))
            yield index, (np.full(len(columns[0]), loss), *columns)


def _cells(marginal: Marginal) -> tuple[Array, ...]:
    shown = (marginal.widths > 0) | marginal.is_atom  # so that left == right always means an atom
    return tuple(getattr(marginal, column)[shown] for column in _CELLS)


@cache
def _encoder() -> TypeAdapter[list[tuple[float, ...]]]:
    """pydantic's JSON writer prints floats several times quicker than `repr` does."""
    return TypeAdapter(list[tuple[float, ...]], config=ConfigDict(ser_json_inf_nan="constants"))

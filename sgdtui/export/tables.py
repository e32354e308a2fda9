"""A solver's arrays as tables, and a table as CSV text or named arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from sgdtui.arrays import Array
from sgdtui.law import Marginal, Planar
from sgdtui.result import Solution

# The first is the laws themselves.
KINDS = ("", "quasi-stationary", "basins", "frames", "paths", "by-loss", "marginals")

_CELLS = ("left", "right", "mass", "density")
_ROWS_AT_ONCE = 1 << 14

Block = tuple[tuple[float | str, ...], tuple[Array, ...]]


class Table(NamedTuple):
    """Blocks of rows, each with single values in its first columns and arrays in the rest."""

    header: tuple[str, ...]
    blocks: list[Block]


def of(solution: Solution, variables: Sequence[str]) -> dict[str, Table]:
    """The tables that a solution has rows for, by kind."""
    shape, basins, paths = solution.quasi_stationary, solution.basins, solution.paths
    laws, marginals = _laws(solution, variables)
    chances = [(basins.x, chance) for chance in basins.chances] if basins else []
    series = {"x": paths.x, "average": paths.average, "active": paths.active} if paths else {}
    columns = {name: values for name, values in series.items() if values is not None}
    runs = [(paths.steps, *run) for run in zip(*columns.values(), strict=True)] if paths else []
    found = (
        laws,
        Table(("law", *_CELLS), _numbered([_cells(shape)] if shape else [])),
        Table(("law", "x", "chance"), _numbered(chances)),
        Table(("steps", *_CELLS), [((f.steps,), _cells(f.marginal)) for f in solution.frames]),
        Table(("path", "steps", *columns), _numbered(runs)),
        Table(("law", "loss", *_CELLS), list(_by_loss(solution))),
        marginals,
    )
    return {kind: table for kind, table in zip(KINDS, found, strict=True) if table.blocks}


def as_csv(table: Table) -> Iterator[bytes]:
    """The table in pieces. Each number has the fewest digits that read back to the same bits."""
    yield ",".join(table.header).encode()
    for firsts, columns in table.blocks:
        opening = f"\n{','.join(map(str, firsts))},".encode()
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
        lengths = [len(columns[0]) for columns in rest]
        repeated = (np.repeat(first, lengths) for first in zip(*firsts, strict=True))
        columns = (*repeated, *map(np.concatenate, zip(*rest, strict=True)))
        for name, column in zip(header, columns, strict=True):
            arrays[f"{kind}.{name}" if kind else name] = column
    return arrays


def _numbered(blocks: Iterable[tuple[Array, ...]]) -> list[Block]:
    return [((index,), columns) for index, columns in enumerate(blocks)]


def _laws(solution: Solution, variables: Sequence[str]) -> tuple[Table, Table]:
    """The laws, and their marginals if those are something else."""
    laws, nothing = solution.laws, Table((), [])
    if len(variables) == 1:
        return Table(("law", *_CELLS), _numbered(_cells(law.marginals[0]) for law in laws)), nothing
    marginals = Table(
        ("law", "variable", *_CELLS),
        [
            ((index, name), _cells(marginal))
            for index, law in enumerate(laws)
            for name, marginal in zip(variables, law.marginals, strict=True)
        ],
    )
    if len(variables) > 2:
        return marginals, nothing
    ends = (f"{end}.{name}" for name in variables for end in ("left", "right"))
    joint = _numbered(_rectangles(law.planar) for law in laws if law.planar)
    return Table(("law", *ends, "mass", "density"), joint), marginals


def _rectangles(planar: Planar) -> tuple[Array, ...]:
    x, y = planar.edges
    areas = np.outer(np.diff(x), np.diff(y))
    i, j = np.nonzero((areas > 0) | (planar.mass > 0))
    mass, areas = planar.mass[i, j], areas[i, j]
    density = np.divide(mass, areas, out=np.full(len(mass), np.inf), where=areas > 0)
    return x[i], x[i + 1], y[j], y[j + 1], mass, density


def _by_loss(solution: Solution) -> Iterator[Block]:
    for index, law in enumerate(solution.laws):
        for loss, mass in enumerate(() if law.by_loss is None else law.by_loss):
            yield (index, loss), _cells(Marginal(law.marginals[0].edges, mass))


def _cells(marginal: Marginal) -> tuple[Array, ...]:
    shown = (marginal.widths > 0) | marginal.is_atom  # so that left == right always means an atom
    return tuple(getattr(marginal, column)[shown] for column in _CELLS)


@cache
def _encoder() -> TypeAdapter[list[tuple[float, ...]]]:
    """pydantic's JSON writer prints floats several times quicker than `repr` does."""
    return TypeAdapter(list[tuple[float, ...]], config=ConfigDict(ser_json_inf_nan="constants"))

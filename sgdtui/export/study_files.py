"""study.csv and study.npz, written a few points at a time, so that memory stays small."""

import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import batched
from pathlib import Path

import numpy as np

from sgdtui.arrays import Array
from sgdtui.atomic import replacing
from sgdtui.law import Marginal
from sgdtui.session import Session
from sgdtui.study import Point
from sgdtui.study.columns import header, lines

CSV, NPZ = "study.csv", "study.npz"

_POINTS_AT_ONCE = 64
_ARRAYS = {"row": "<i4", "left": "<f8", "right": "<f8", "mass": "<f8"}


def write_tables(
    session: Session, points: Iterable[Point], wells: int, folder: Path, with_laws: bool
) -> None:
    with ExitStack() as stack:
        text = io.TextIOWrapper(stack.enter_context(replacing(folder / CSV)), "utf-8", newline="")
        stack.callback(text.detach)
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header(session, wells))
        spools = {name: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for name in _ARRAYS}
        first_row = 0
        for some in batched(points, _POINTS_AT_ONCE, strict=False):
            rows = (row for point in some for row in lines(session, point, wells))
            writer.writerows([x if x == x else "" for x in row] for row in rows)  # x != x for NaN
            laws = [law for point in some for law in point.marginals]
            for name, column in _cells(laws if with_laws else [], first_row).items():
                spools[name].write(column.astype(_ARRAYS[name]).tobytes())
            first_row += len(laws)
        if with_laws:
            _write_npz(folder / NPZ, spools)


def _cells(laws: list[Marginal | None], first_row: int) -> dict[str, Array]:
    """The columns of the cells of these rows' laws, without empty cells of no width."""
    held = [law for law in laws if law is not None]
    if not held:
        return {}
    rows = np.repeat(
        first_row + np.arange(len(laws)), [len(law.mass) if law else 0 for law in laws]
    )
    left, right, mass = map(
        np.concatenate, zip(*((x.left, x.right, x.mass) for x in held), strict=True)
    )
    shown = (right > left) | (mass > 0)
    return {
        name: each[shown] for name, each in zip(_ARRAYS, (rows, left, right, mass), strict=True)
    }


def _write_npz(file: Path, spools: dict[str, io.BufferedRandom]) -> None:
    with replacing(file) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, spool in spools.items():
            kind = _ARRAYS[name]
            shape = (spool.tell() // np.dtype(kind).itemsize,)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                layout = {"descr": kind, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(entry, layout)
                spool.seek(0)
                shutil.copyfileobj(spool, entry)
            spool.close()

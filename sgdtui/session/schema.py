"""The top level of a session file. Each table within it has a module of its own."""

import re
from typing import Any

from pydantic import Field

from sgdtui.errors import InputError
from sgdtui.problem.fields import Formula, Table
from sgdtui.session.keys import Document

FORMAT = 1
MAX_PARAMETERS = 1000
MAX_OBSERVABLES = 100
MAX_SOLVERS = 100

_LABEL = re.compile(r"[^\W_][\w+=,-]{0,63}")  # labels become file names and column names


class Outline(Table):
    """The top level of a session file."""

    format: int = Field(FORMAT, description="The version of the file format.")
    title: str = Field("", description="A name for the session.")
    notes: str = Field("", description="Free text, shown in the app.")
    problem: dict[str, Any] = Field(description="The losses, maps or data.")
    parameters: dict[str, Any] = Field(
        {}, max_length=MAX_PARAMETERS, description="eta, and the names used in formulas."
    )
    observables: dict[str, Formula] = Field(
        {}, max_length=MAX_OBSERVABLES, description="Expectations to report."
    )
    solvers: dict[str, dict[str, Any]] = Field(
        max_length=MAX_SOLVERS, description="One table per solver."
    )
    study: dict[str, Any] = Field({}, description="The keys to vary, and their values.")


def require_label(label: str) -> None:
    if not _LABEL.fullmatch(label):
        raise ValueError("a label is a letter or digit, then up to 63 more or any of _ - + = ,")


def require_format(document: Document) -> None:
    """Before all else, since a newer format may have keys that this release does not know."""
    version = document.get("format", FORMAT)
    if type(version) not in (int, float):
        raise InputError("format", f"must be the number {FORMAT}")
    if version != FORMAT:
        cause = "upgrade sgdtui to open it" if version > FORMAT else "no such format exists"
        raise InputError("format", f"this release reads format {FORMAT}, not {version}; {cause}")

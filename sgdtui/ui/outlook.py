"""The `[view]` table of a session file: how the app looked at the session, never what it holds."""

from pydantic import Field, FiniteFloat, NonNegativeInt

from sgdtui.problem.fields import Table


class Origin(Table):
    """In an autosave: the session that it continues."""

    name: str
    path: str = ""  # percent-encoded, which any name survives; none for an example
    digest: str = ""  # of that file, when it was read
    unsaved: bool = False


class Outlook(Table):
    name: str = ""  # of the view
    variables: list[NonNegativeInt] = Field([0, 1])
    plots: dict[str, str] = Field({})  # by view
    logs: list[str] = Field([])
    zooms: dict[str, list[FiniteFloat]] = Field({})  # by what the horizontal axis measures
    diagram: str = ""  # of a study
    origin: Origin | None = None

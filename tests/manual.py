"""The pages of the manual, and small versions of the sessions that they show."""

import re
from pathlib import Path

from sgdtui.solvers.table import METHODS

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{file.name}" for file in ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def shrinking(session):
    """Changes that make a session quick: few particles and cells, and the ends of each range."""
    changes = {}
    for label, solver in session.solvers.items():
        if METHODS[solver.settings.method].sampled:
            changes[f"solvers.{label}.count"] = 256
        elif solver.settings.method == "ulam" and session.problem.dimension == 2:
            changes[f"solvers.{label}.cells"] = 32
    for key, values in (session.get("study.vary") or {}).items():
        if isinstance(values, dict):
            changes[f"study.vary.{key}.count"] = 2
    return changes

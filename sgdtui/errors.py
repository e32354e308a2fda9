"""The one error that stands for a fault in what the user typed, and the wording of messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input: `key` says where (it may be empty), and `cause` what is wrong."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key = key
        self.cause = cause

    def __str__(self) -> str:
        return printable(f"{shortened(self.key, 300)}: {self.cause}" if self.key else self.cause)


def cause_of(error: OSError) -> str:
    """What the system refused, without its error number."""
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def shortened(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def printable(text: str) -> str:
    """The text on one line, with anything that a terminal would act on spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message that offers the nearest of `choices`, or nothing if none is near."""
    by_lower_case = {choice.lower(): choice for choice in sorted(choices)}
    nearest = get_close_matches(shortened(word).lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""

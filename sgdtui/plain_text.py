"""Text for a terminal or a log that has ASCII alone."""

import unicodedata

_SPELLINGS = {"η": "eta", "′": "'", "″": "''", "²": "^2", "−": "-", "–": "-", "—": "-", "×": "x"}
_SPELLINGS |= {"·": "*", "∇": "grad ", "…": "...", "±": "+/-", "≤": "<=", "≥": ">=", "≠": "!="}
_SPELLINGS |= {"≈": "~", "→": "->", "∞": "inf", "√": "sqrt"}
_ASCII = str.maketrans(_SPELLINGS)


def in_ascii(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.translate(_ASCII))
    return "".join(c if c.isascii() else "?" for c in plain if not unicodedata.combining(c))

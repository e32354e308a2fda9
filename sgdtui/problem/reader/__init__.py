"""Reading a delimited text file. Import it only when there is one: Arrow takes a while to load."""

from sgdtui.problem.reader.file import read

__all__ = ["read"]

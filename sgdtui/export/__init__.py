"""A result becomes files."""

from sgdtui.export.folder import FORMATS, existing, prepare, write

__all__ = ["FORMATS", "existing", "prepare", "write"]

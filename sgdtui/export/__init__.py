"""A result becomes files."""

from sgdtui.export.folder import FORMATS, PICTURES, existing, prepare, write
from sgdtui.export.studies import write_study

__all__ = ["FORMATS", "PICTURES", "existing", "prepare", "write", "write_study"]

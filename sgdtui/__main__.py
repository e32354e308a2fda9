"""`python -m sgdtui`."""

import sys

from sgdtui.cli import main

if __name__ == "__main__":
    sys.exit(main())

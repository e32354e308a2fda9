"""Every benchmark that has a peer or a target, each in a process of its own.

    python benchmarks/run.py [NAME ...]

Each one checks its answers against its peer's, and prints its ratios as a table. Run them on an
idle machine. The exit status is 1 if any answer was wrong.
"""

import subprocess
import sys
from pathlib import Path

NAMES = ("particles", "ulam", "ulam_plane", "fokker_planck", "study", "app")


def main(names):
    if unknown := sorted(set(names).difference(NAMES)):
        sys.exit(f"No benchmark is called {unknown[0]!r}. Choose from {', '.join(NAMES)}.")
    failed = []
    for name in names or NAMES:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])

"""The chain between any groups of a chain's states, as sparse rows."""

from typing import Any

import numpy as np

from sgdtui_kernels.jit import kernel

u: Any = np.uint32  # an unsigned index is not checked for counting from the end


@kernel(
    "i8(u4[::1], u4[::1], f8[::1], f8[::1], u4[::1], u4[::1], i8[::1], i8[::1], i4[::1], f8[::1])"
)
def lump(
    starts: Any,
    targets: Any,
    chances: Any,
    shares: Any,
    groups: Any,
    members: Any,
    firsts: Any,
    rows: Any,
    columns: Any,
    entries: Any,
) -> int:
    """Fill in the groups' `rows`, `columns` and `entries`, and return the number of entries.

    Group g is `members[firsts[g]:firsts[g + 1]]`, and each counts by its share of the group's mass.
    """
    sums, filled = np.empty(len(rows)), 0
    for group in range(len(sums)):
        sums[group] = 0.0
    rows[0] = 0
    for group in range(len(rows) - 1):
        for member in range(u(firsts[group]), u(firsts[group + 1])):
            state = members[member]
            share = shares[state]
            for entry in range(starts[state], starts[state + u(1)]):
                target, flow = groups[targets[entry]], share * chances[entry]
                if sums[target] == 0.0 and flow > 0.0:
                    columns[u(filled)], filled = target, filled + 1
                sums[target] += flow
        for entry in range(u(rows[group]), u(filled)):
            entries[entry], sums[u(columns[entry])] = sums[u(columns[entry])], 0.0
        rows[group + 1] = filled
    return filled

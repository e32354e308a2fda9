"""The colours of heat maps, the same in the terminal and on paper."""

import numpy as np

from sgdtui.arrays import Indices
from sgdtui.figures.axes import shares
from sgdtui.figures.figure import Heat

SHADES = 64

_VIRIDIS = "440154 482878 3e4989 31688e 26828e 1f9e89 35b779 6ece58 b5de2b fde725"
# Told apart with any common colour blindness, and pale enough for curves to show on them.
_CLASSES = "77aadd 99ddff 44bb99 eedd88 ee8866 bbcc33 ffaabb dddddd 999999 aa3377"


def palette(heat: Heat) -> list[str]:
    """The colour of each level, as #rrggbb."""
    if heat.classes:
        return [f"#{each}" for each in _CLASSES.split()]
    anchors = np.array([list(bytes.fromhex(each)) for each in _VIRIDIS.split()])
    places = np.linspace(0, len(anchors) - 1, SHADES)
    mixed = np.array([np.interp(places, np.arange(len(anchors)), part) for part in anchors.T])
    return [f"#{bytes(each).hex()}" for each in mixed.T.round().astype(int).tolist()]


def levels(heat: Heat) -> Indices:
    """Each cell's place in the palette, or −1 where it is blank."""
    values = heat.values
    if not heat.classes:
        along = shares(heat.scale, values.clip(heat.scale.low, heat.scale.high))
        values = np.minimum(along * SHADES, SHADES - 1)
    return np.nan_to_num(values, nan=-1).astype(np.intp)


def classes_shown(heat: Heat) -> dict[int, str]:
    return {level: heat.classes[level] for level in np.unique(levels(heat)).tolist() if level >= 0}

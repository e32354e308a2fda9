"""Studies without the second or two that each worker process takes to start."""

from unittest import mock

import sgdtui
from sgdtui.study import local, thresholds
from sgdtui.study.point import solve


def _points(recipe, feed, cores):
    while feed.waiting:
        yield [solve(recipe, job, 1) for job in feed.take(1)]


def in_this_process():
    return mock.patch.object(local, "points", _points)


def run(session, looks=8):
    """Thresholds are bisected from only a few values across the range."""
    with in_this_process(), mock.patch.multiple(thresholds, _LOOKS=looks, _DEAR_LOOKS=looks):
        return sgdtui.run(session)

"""Keys that take one value for every variable, or a list with an entry for each."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, ValidationInfo, model_validator

from sgdtui.arrays import Array
from sgdtui.problem.fields import Interval, Table, Whole

MAX_CELLS = 1 << 22


class Lists(Table):
    cells: tuple[Annotated[Whole, Field(ge=2, le=MAX_CELLS)], ...] = ()
    domain: tuple[Interval, ...] = ()
    uniform: tuple[Interval, ...] = ()


class ByVariable(Table):
    """A table whose fields hold the single values. Lists are set aside, in `lists`."""

    _lists: Lists | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _set_lists_aside(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        keys = Lists.model_fields.keys() & cls.model_fields.keys()
        lists = {key: data[key] for key in keys if _is_list(data, key)}
        if not lists:
            return handler(data)
        table = handler(data | {key: None if each[1:] else each[0] for key, each in lists.items()})
        table._lists = Lists.model_validate(lists, context=info.context)
        return table

    @property
    def lists(self) -> dict[str, tuple[Any, ...]]:
        return {key: entries for key, entries in self._lists or () if entries}

    def _for_each(self, key: str, dimension: int) -> tuple[Any, ...] | None:
        single = getattr(self, key)
        return self.lists.get(key) if single is None else (single,) * dimension

    def _box(self, key: str, dimension: int) -> Array | None:
        ends = self._for_each(key, dimension)
        return None if ends is None else np.array(ends)

    def domain_by_variable(self, dimension: int) -> Array | None:
        """[low, high] for each variable."""
        return self._box("domain", dimension)


def _is_list(data: Any, key: str) -> bool:
    value = data.get(key) if isinstance(data, dict) else None
    if not isinstance(value, list | tuple) or not value:
        return False
    return key == "cells" or isinstance(value[0], list | tuple)

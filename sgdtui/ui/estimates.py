"""Figures as text, to the digits that their errors leave."""

import math

from sgdtui.figures.axes import number, place
from sgdtui.law import Law


def small(value: float, digits: int = 1) -> str:
    """A figure that matters for its size: 4e-4."""
    if not math.isfinite(value) or not 0 < abs(value) < 0.01:
        return number(value, 2)
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(power)}"


def with_error(value: float, error: float) -> str:
    return f"{place(value, error)} ± {number(error, 2)}"


def exact_moments(mean: float, variance: float) -> tuple[str, str]:
    centre = "none" if math.isnan(mean) else place(mean, math.sqrt(abs(variance)) / 100)
    return centre, "none" if math.isnan(variance) else number(variance, 4)


def moments(law: Law, variable: int) -> tuple[str, str]:
    """One variable's mean and variance, each with its standard error where it is sampled."""
    at = variable, variable
    mean, variance = float(law.mean[variable]), float(law.covariance[at])
    if law.mean_error is None or law.covariance_error is None:
        return exact_moments(mean, variance)
    first, second = exact_moments(mean, variance)
    return (
        _sampled(mean, float(law.mean_error[variable])) or first,
        _sampled(variance, float(law.covariance_error[at])) or second,
    )


def _sampled(value: float, error: float) -> str:
    """To the digit that the error reaches; nothing, where there is no such digit."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return ""
    digits = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) + 1
    return f"{number(value, min(max(digits + (error >= 0.01), 1), 15))} ± {small(error)}"

"""Losses that are sums of functions of one variable each, where theory on the line applies."""

from sgdtui.problem.dynamics import Dynamics
from sgdtui.problem.model import Problem
from sgdtui.problem.spec import ProblemSpec
from sgdtui.theory.survey import Survey, survey
from sgdtui.theory.variants import survey_under

_MOST_VARIABLES = 16
_ANYWHERE = 0.5  # the other variables only add a constant


def separate_surveys(problem: Problem, dynamics: Dynamics) -> tuple[Survey, ...]:
    """One for each variable; none if the gradient in one variable names another."""
    spec, names = problem.spec, problem.spec.variables
    if spec.fit or len(names) > _MOST_VARIABLES:
        return ()
    for shape in problem.shapes:
        for name, tree in zip(names, shape.gradient, strict=True):
            if tree.names.intersection(names) - {name}:
                return ()
    domain = spec.domain_by_variable(len(names))
    parts = []
    for place, name in enumerate(names):
        own = ProblemSpec.model_construct(
            losses=spec.losses,
            probabilities=spec.probabilities,
            batch=spec.batch,
            variables=(name,),
            domain=None if domain is None else tuple(domain[place].tolist()),
        )
        others = {other: _ANYWHERE for other in names if other != name}
        parts.append(survey_under(survey(Problem(own, {**problem.parameters, **others})), dynamics))
    return tuple(parts)

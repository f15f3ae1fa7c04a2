"""The linear program that finds the defender's best mix."""

import numpy as np

from ..errors import PlannerError
from ..files import Array

_NEGLIGIBLE = 1e-8


def best_mix(payoffs: Array, groups: Array, weights: Array, clean: Array, min_clean: float) -> Array:
    """Maximise the weighted sum, over groups of rows, of each group's least `payoffs @ mix`.

    The attacker picks one row in each group. Among the best mixes, this is the most accurate on
    clean images. Some defense must meet `min_clean`.
    """
    if len(clean) == 1:
        return np.ones(1)
    # Imported late: `evaluate` only scores, and may be called in a process that has loaded TensorFlow.
    from ortools.linear_solver import pywraplp

    solver = pywraplp.Solver.CreateSolver("GLOP")
    # Presolve costs more than it saves here, and would discard the basis between the two solves.
    solver.SetSolverSpecificParametersAsString("use_preprocessing: false")
    shares = [solver.NumVar(0, 1, "") for _ in clean]
    held = [solver.NumVar(0, 100, "") for _ in weights]

    def weigh(row: pywraplp.Constraint, variables: list[pywraplp.Variable], values: Array) -> None:
        for variable, value in zip(variables, values.tolist(), strict=True):
            row.SetCoefficient(variable, value)

    def maximise(variables: list[pywraplp.Variable], values: Array) -> float:
        objective = solver.Objective()
        objective.Clear()
        weigh(objective, variables, values)
        objective.SetMaximization()
        if (status := solver.Solve()) != solver.OPTIMAL:
            raise PlannerError(f"the linear solver failed with status {status}; please report this study")
        return objective.Value()

    weigh(solver.Constraint(1, 1), shares, np.ones(len(clean)))
    weigh(solver.Constraint(min(min_clean, clean.max()), solver.infinity()), shares, clean)
    for payoff, group in zip(payoffs, groups.tolist(), strict=True):
        row = solver.Constraint(0, solver.infinity())
        weigh(row, shares, payoff)
        row.SetCoefficient(held[group], -1)
    score = maximise(held, weights)
    weigh(solver.Constraint(score - 1e-11, solver.infinity()), held, weights)
    maximise(shares, clean)
    mix = np.array([share.solution_value() for share in shares])
    mix[mix < _NEGLIGIBLE] = 0
    return mix / mix.sum()

"""The compiled kernels, against the libraries that do the same, and who loads them."""

import subprocess
import sys

import daqp
import numpy as np
import pinocchio
import pytest

from atlas_control import linalg
from atlas_control.whole_body.active_set import EQUAL, HARD, SOFT, SOFTNESS
from atlas_control.whole_body.problem import NoSolution, Problem, solve
from atlas_control.whole_body.tasks import error_norm


def random_problem(rng):
    """Its hard constraints hold at one point. Some rows repeat others, or are zero."""
    size, count = rng.integers(1, 30), rng.integers(1, 60)
    root = rng.normal(size=(size + 2, size)) * 10 ** rng.uniform(-1.5, 1.5, size)
    rows = rng.normal(size=(count, size)) * (rng.random((count, size)) < 0.6)
    rows[rng.integers(count, size=2)] = rows[0] * [[2.0], [-1.0]]
    kinds = rng.choice([HARD, SOFT, EQUAL], size + count, p=[0.6, 0.35, 0.05]).astype(np.intc)
    inside = np.vstack([np.eye(size), rows]) @ rng.normal(size=size)
    inside += (kinds == SOFT) * np.r_[[True] * size, rows.any(axis=1)] * rng.normal(size=len(kinds))
    below, above = rng.exponential(size=(2, len(kinds))) * (kinds != EQUAL)
    hessian, gradient = root.T @ root, 10 * rng.normal(size=size) @ root[:size]
    return Problem(hessian, gradient, rows, inside - below, inside + above, kinds)


def test_the_solver_agrees_with_daqp():
    rng, compared = np.random.default_rng(0), 0
    for _ in range(500):
        p = random_problem(rng)
        ours = solve(p)
        values, hard = np.r_[ours, p.rows @ ours], p.kinds != SOFT
        assert (np.maximum(p.lower - values, values - p.upper)[hard] < 1e-4).all()
        arrays = (np.copy(a) for a in (p.hessian, p.gradient, p.rows, p.upper, p.lower, p.kinds))
        theirs, _, outcome, _ = daqp.solve(*arrays, rho_soft=SOFTNESS, eq_reduction=-1)
        if outcome > 0:
            np.testing.assert_allclose(ours, theirs, atol=1e-3)
            compared += 1
    assert compared > 450


@pytest.mark.parametrize("kind", [HARD, EQUAL])
def test_contradicting_constraints_have_no_solution(kind):
    limits = np.array([-1.0, -1.0, 3.0]), np.array([1.0, 1.0, 3.0])
    kinds = np.array([HARD, HARD, kind], np.intc)
    with pytest.raises(NoSolution, match="contradict"):
        solve(Problem(np.eye(2), np.zeros(2), np.ones((1, 2)), *limits, kinds))


def test_crossed_bounds_have_no_solution_and_infinite_ones_are_none():
    free = np.eye(1), np.zeros(1), np.zeros((0, 1))
    kinds = np.array([HARD], np.intc)
    assert solve(Problem(*free, np.array([0.0]), np.array([np.inf]), kinds)) == 0
    with pytest.raises(NoSolution, match="contradict"):
        solve(Problem(*free, np.array([2.0]), np.array([1.0]), kinds))


def test_a_soft_row_that_is_zero_but_for_rounding_moves_nothing():
    limits = np.array([-100.0, -100.0, 0.3]), np.full(3, 100.0)
    kinds, row = np.array([HARD, HARD, SOFT], np.intc), np.array([[1e-17, 0.0]])
    np.testing.assert_allclose(solve(Problem(np.eye(2), -np.ones(2), row, *limits, kinds)), 1.0)


@pytest.mark.parametrize("field", Problem._fields[:-1])
def test_not_a_number_anywhere_gives_no_solution(field):
    rng = np.random.default_rng(1)
    for _ in range(30):
        problem = random_problem(rng)
        getattr(problem, field).flat[-1] = np.nan
        with pytest.raises(NoSolution):
            solve(problem)


@pytest.mark.parametrize("angle", [0.0, 1e-9, 0.5, 2.5, np.pi - 1e-7])
def test_rotation_vectors_agree_with_pinocchio(angle):
    for axis in np.random.default_rng(0).normal(size=(20, 3)):
        turn = angle * axis / np.linalg.norm(axis)
        np.testing.assert_allclose(linalg.exp3(turn), pinocchio.exp3(turn), atol=1e-12)
        np.testing.assert_allclose(linalg.log3(pinocchio.exp3(turn)), turn, atol=1e-12)


def test_a_kernel_never_compiles_for_other_types():
    with pytest.raises(TypeError):
        error_norm(np.zeros(6, np.float32))


def test_of_the_nodes_only_the_controller_loads_kernels():
    nodes = ("sim", "hardware", "policy", "mapper", "recorder", "console", "cameras")
    modules = ", ".join(f"atlas_bringup.nodes.{name}" for name in nodes)
    script = f"import sys, {modules}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

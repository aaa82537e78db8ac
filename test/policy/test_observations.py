import array_api_compat.numpy
import numpy as np
import pytest
from graphs import neck_contract
from transforms3d.quaternions import quat2mat

from atlas_core.rotations import gravity_in_body, heading, in_heading_frame
from atlas_policy.contract import Contract
from atlas_policy.observations import ObservationBuilder
from atlas_policy.terms import TERMS, Senses, sense_widths

JOINTS = ("neck_yaw", "neck_pitch")
WIDTHS = sense_widths(2, 2).values()


def test_history_is_oldest_first_within_a_term_and_starts_full(biped):
    terms = [
        {"term": "height_command", "history": 3, "offset": 1, "scale": 10},
        {"term": "last_action", "history": 2},
    ]
    builder = ObservationBuilder(Contract(**neck_contract(observations=terms)), biped, JOINTS)

    def observe(value, fresh):
        senses = Senses(*(np.full((2, width), value) for width in WIDTHS))
        return builder.observe(senses, np.array(fresh)).tolist()

    assert observe(1.0, [True, True])[0] == [0, 0, 0, 1, 1, 1, 1]
    observe(2.0, [False, False])
    assert observe(3.0, [False, True]) == [[0, 10, 20, 2, 2, 3, 3], [20, 20, 20, 3, 3, 3, 3]]


def test_every_term_gives_the_same_in_torch_as_in_numpy(biped):
    torch = pytest.importorskip("torch")
    xp_torch = pytest.importorskip("array_api_compat.torch")

    terms = [{"term": name, "history": 2, "period": 0.7, "radius": 0.1} for name in TERMS]
    terms.append({"term": "gait_clock", "period": 1, "standing": {"below": 9, "value": 0.5}})
    contract, rng = Contract(**neck_contract(observations=terms)), np.random.default_rng(0)
    ours, theirs = (
        ObservationBuilder(contract, biped, JOINTS, xp) for xp in (array_api_compat.numpy, xp_torch)
    )
    for _ in range(3):
        values, fresh = [rng.uniform(-9, 9, (4, width)) for width in WIDTHS], rng.random(4) < 0.5
        in_torch = theirs.observe(Senses(*map(torch.from_numpy, values)), torch.from_numpy(fresh))
        np.testing.assert_allclose(in_torch, ours.observe(Senses(*values), fresh), atol=1e-5)


def test_one_robot_without_a_batch_axis_observes_what_a_batch_does(biped):
    terms = [{"term": name, "history": 2, "period": 0.7, "radius": 0.1} for name in TERMS]
    terms.append({"term": "gait_clock", "period": 1, "standing": {"below": 9, "value": 0.5}})
    contract, rng = Contract(**neck_contract(observations=terms)), np.random.default_rng(0)
    alone, batched = (ObservationBuilder(contract, biped, JOINTS) for _ in range(2))
    for fresh in (True, False, False, True, False, False):
        values = [rng.uniform(-9, 9, width) for width in WIDTHS]
        rows = batched.observe(Senses(*(value[None] for value in values)), np.array([fresh]))
        np.testing.assert_allclose(alone.observe(Senses(*values), fresh), rows[0], atol=1e-6)


def test_rotations_agree_with_rotation_matrices():
    for orientation in np.random.default_rng(0).normal(size=(20, 4)):
        orientation /= np.linalg.norm(orientation)
        matrix = quat2mat(orientation)
        np.testing.assert_allclose(gravity_in_body(orientation), matrix.T @ [0, 0, -1], atol=1e-12)
        ahead = in_heading_frame(matrix[:, 0], heading(orientation))
        assert ahead[0] > 0
        assert ahead[1] == pytest.approx(0, abs=1e-12)

"""Logs of motors whose figures are known, integrated here without any of Atlas."""

from functools import cache

import numpy as np

PENDULUM = {"inertia": 0.12, "mass_arm": 0.25, "friction": 0.2, "damping": 0.05}
SERVO = {"inertia": 0.03, "friction": 0.3, "damping": 0.2, "load": 0.8, "latency": 0.015}
KP, KD = 20.0, 1.0
PERIOD, SUBSTEPS = 0.005, 10


def _integrate(seconds, motor, torque_at, load_at):
    position, speed, rows, step = 0.0, 0.0, [], PERIOD / SUBSTEPS
    for tick in range(round(seconds / step)):
        torque = torque_at(tick * step, position, speed)
        if tick % SUBSTEPS == 0:
            rows.append((tick * step, position, speed, torque))
        dry = motor["friction"] + motor.get("load_friction", 0) * abs(torque)
        drag = motor["damping"] * speed + dry * np.tanh(speed / 0.02)
        speed += step * (torque - drag - load_at(position)) / motor["inertia"]
        position += step * speed
    return np.array(rows)


@cache
def pendulum(seed=0, load_friction=0.0):
    """Columns of time, position, velocity and torque."""
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 6, 2)

    def torque(time, position, speed):
        wanted = 1.5 * np.sin(1.7 * time + phases[0]) + 0.5 * np.sin(8 * time + phases[1])
        return 4 * (wanted - position) - 0.4 * speed

    motor = PENDULUM | {"load_friction": load_friction}
    rows = _integrate(6, motor, torque, lambda q: 9.81 * motor["mass_arm"] * np.sin(q))
    return rows + rng.normal(0, [0, 2e-4, 0.03, 0.02], rows.shape)


def _target(time):
    held = np.floor(np.maximum(time, 0) / PERIOD + 1e-6) * PERIOD
    return 0.4 * np.sin(held + 0.9 * held**2) + 0.1 * (np.floor(held * 1.3) % 2)


@cache
def servo():
    """Columns of time, position and target."""

    def torque(time, position, speed):
        return KP * (_target(time - SERVO["latency"]) - position) - KD * speed

    time, position = _integrate(10, SERVO, torque, lambda _: SERVO["load"]).T[:2]
    noise = np.random.default_rng(0).normal(0, 1e-4, len(time))
    return np.column_stack([time, position + noise, _target(time)])


def csv_text(rows, header="time,position,velocity,torque"):
    return "\n".join([header, *(",".join(f"{value:.9f}" for value in row) for row in rows)]) + "\n"

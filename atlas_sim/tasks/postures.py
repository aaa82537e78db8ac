"""The postures of the built-in body that its demonstrators share."""

from atlas_sim.tasks.demonstrator import Demonstrator, Script

FLAT = dict.fromkeys(("finger_a_base", "finger_b_base", "thumb_base"), 0.0)
READY, LANE = (0.04, 0.57, 1.24), (-0.04, 0.54, 1.06)  # of the left hand; it rises through the lane
NECK_PITCH, NECK_SHARE = 0.68, 0.7  # rad, and of a yaw: further, and the body is in the way


def get_ready(robot: Demonstrator, yaw: float) -> Script:
    """Raises both hands beside the body, from wherever they are, and turns the head."""
    robot.set_joints({"neck_yaw": NECK_SHARE * yaw, "neck_pitch": NECK_PITCH})
    robot.crouch(0.0)
    if low := [hand for hand in (robot.left, robot.right) if hand.pose[2] < LANE[2]]:
        for hand in low:
            hand.aim(hand.beside(LANE), 0.3 * hand.outward, pitch=0.5)
        yield from robot.go()
    for hand in (robot.left, robot.right):
        hand.aim(hand.beside(READY), 0.3 * hand.outward)
        hand.grip("open")
    yield from robot.go(0.5 if low else 0.8)

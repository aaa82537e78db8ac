"""The floor and the sky that every scene has."""

import mujoco

from atlas_core.robot.specs import FLOOR


def flat(spec: mujoco.MjSpec) -> None:
    """Adds an endless level floor, a sky and a light, unless the model has a floor of its own."""
    if spec.geom(FLOOR):
        return
    spec.add_texture(
        name="sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=[0.45, 0.56, 0.70],
        rgb2=[0.80, 0.84, 0.88],
        width=32,
        height=32,
    )
    spec.add_texture(
        name="tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=[0.40, 0.44, 0.49],
        rgb2=[0.35, 0.39, 0.44],
        width=128,
        height=128,
    )
    tiles = spec.add_material(name="tiles", texrepeat=[2, 2], texuniform=True)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    floor = spec.worldbody.add_geom(name=FLOOR, type=plane, size=[0, 0, 1], material="tiles")
    floor.friction[0] = 0.9
    floor.priority = 1  # so that a slippery floor is slippery under any sole
    spec.visual.headlight.ambient = [0.35] * 3
    spec.visual.headlight.diffuse = [0.35] * 3
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
        pos=[1.5, 1, 4],
        dir=[-0.4, -0.25, -1],
        diffuse=[0.55] * 3,
    )

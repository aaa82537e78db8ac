"""The floor, the sky and the light that a model gets unless it has its own."""

import mujoco

from atlas_core.robot.specs import FLOOR

SKYBOX = mujoco.mjtTexture.mjTEXTURE_SKYBOX
SKY, TILES = "atlas_sky", "atlas_tiles"  # names that no user's asset has
MAX_NEAR = 0.1  # m from the camera of a video or a viewer, within which nothing is drawn


def flat(spec: mujoco.MjSpec) -> None:
    """Adds whichever the model lacks of a sky, an endless level floor and a light."""
    if all(texture.type != SKYBOX for texture in spec.textures):
        spec.add_texture(
            name=SKY,
            type=SKYBOX,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
            rgb1=[0.45, 0.56, 0.70],
            rgb2=[0.80, 0.84, 0.88],
            width=32,
            height=32,
        )
    if not spec.geom(FLOOR):
        _add_floor(spec)
    if not spec.lights:
        spec.visual.headlight.ambient = spec.visual.headlight.diffuse = [0.35] * 3
        spec.worldbody.add_light(
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
            pos=[1.5, 1, 4],
            dir=[-0.4, -0.25, -1],
            diffuse=[0.55] * 3,
        )


def keep_near_things_in_view(model: mujoco.MjModel) -> None:
    """MuJoCo's near plane recedes as a world grows, and on a wide one would cut the robot away."""
    model.vis.map.znear = min(model.vis.map.znear, MAX_NEAR / model.stat.extent)


def _add_floor(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        name=TILES,
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=[0.40, 0.44, 0.49],
        rgb2=[0.35, 0.39, 0.44],
        width=128,
        height=128,
    )
    tiles = spec.add_material(name=TILES, texrepeat=[2, 2], texuniform=True)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = TILES
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    floor = spec.worldbody.add_geom(name=FLOOR, type=plane, size=[0, 0, 1], material=TILES)
    floor.friction[0] = 0.9
    floor.priority = 1  # so that a slippery floor is slippery under any sole

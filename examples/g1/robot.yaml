# A Unitree G1 from Unitree's own URDF. Put that file beside this one; its meshes are optional.
extends: unitree_g1
model: g1_29dof_rev_1_0.urdf

actuators:
  motor: {armature: 0.01}  # a URDF has none; this is the figure in Unitree's MuJoCo model

<!-- An average mini-fridge, with its door towards +x. Its contacts need cone="elliptic". -->
<mujoco>
  <body name="fridge" pos="0 0 0.325" simple="false">
    <freejoint name="fridge"/>
    <inertial pos="0 0 0" mass="27.5" diaginertia="1.43229167 1.43229167 0.928125"/>
    <geom name="fridge" size="0.225 0.225 0.325" priority="1" solref="0.01 2" solimp="0.96 0.96" rgba="0.8 0.15 0.12 1"/>
    <geom class="drawn" pos="0.225 0 0.0125" size="0.002 0.215 0.2925" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.228 0.175 0.075" size="0.003 0.01 0.125" rgba="0.16 0.17 0.19 1"/>
  </body>
</mujoco>

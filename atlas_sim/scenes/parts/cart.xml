<!-- A green cart with a folded robot leg. -->
<mujoco>
  <site name="cart_stance" size="0.01 0.01 0.01"/>
  <body name="cart" pos="0.465 -0.47 1.11">
    <geom pos="0 0 -0.01" size="0.235 0.25 0.01" rgba="0.2 0.5 0.3 1"/>
    <geom class="drawn" pos="-0.175 -0.23 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.175 0.23 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.195 -0.23 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.195 0.23 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
  </body>
  <body name="leg" pos="0.4 -0.47 1.135" euler="0 0 -0.3">
    <freejoint name="leg"/>
    <geom size="0.0225 0.13 0.025" mass="1.2" rgba="0.95 0.78 0.1 1"/>
    <geom class="drawn" pos="0 0.1085 0.0015" size="0.024 0.0235 0.0255" rgba="0.16 0.17 0.19 1"/>
    <geom class="drawn" pos="0 -0.023 0" size="0.023 0.108 0.002" rgba="0.16 0.17 0.19 1"/>
  </body>
</mujoco>

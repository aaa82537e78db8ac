<!-- A wooden bench with a face plate. -->
<mujoco>
  <site name="bench_stance" size="0.01 0.01 0.01"/>
  <body name="bench" pos="0.485 0.02 1.11">
    <geom pos="0 0 -0.01" size="0.215 0.22 0.01" rgba="0.72 0.58 0.4 1"/>
    <geom class="drawn" pos="-0.155 -0.2 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.155 0.2 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.175 -0.2 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.175 0.2 -0.57" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
  </body>
  <body name="plate" pos="0.41 0.08 1.1225" euler="0 0 -0.2">
    <freejoint name="plate"/>
    <geom size="0.03 0.05 0.0125" mass="0.3" rgba="0.1 0.8 0.85 1"/>
  </body>
</mujoco>

<!-- A tilt truck. -->
<mujoco>
  <site name="truck_stance" size="0.01 0.01 0.01"/>
  <body name="truck" pos="-0.04 0.88 0.55">
    <geom pos="0 0 -0.01" size="0.22 0.22 0.01" rgba="0.16 0.17 0.19 1"/>
    <geom pos="-0.225 0 0.2" size="0.005 0.22 0.2" rgba="0.16 0.17 0.19 1"/>
    <geom pos="0 -0.225 0.2" size="0.22 0.005 0.2" rgba="0.16 0.17 0.19 1"/>
    <geom pos="0.225 0 0.2" size="0.005 0.22 0.2" rgba="0.16 0.17 0.19 1"/>
    <geom pos="0 0.225 0.2" size="0.22 0.005 0.2" rgba="0.16 0.17 0.19 1"/>
    <geom class="drawn" pos="-0.16 -0.2 -0.28" size="0.01 0.01 0.27" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.16 0.2 -0.28" size="0.01 0.01 0.27" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.18 -0.2 -0.28" size="0.01 0.01 0.27" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.18 0.2 -0.28" size="0.01 0.01 0.27" rgba="0.62 0.64 0.67 1"/>
    <site name="truck_inside" pos="0 0 0.2" size="0.22 0.22 0.2"/>
  </body>
</mujoco>

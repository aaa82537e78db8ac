<!-- A steel shelf. -->
<mujoco>
  <site name="shelf_stance" size="0.01 0.01 0.01"/>
  <body name="shelf" pos="-0.02 -0.84 1.18">
    <geom pos="0 0 -0.01" size="0.22 0.16 0.01" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.16 -0.14 -0.605" size="0.01 0.01 0.575" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.16 0.14 -0.605" size="0.01 0.01 0.575" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.18 -0.14 -0.605" size="0.01 0.01 0.575" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.18 0.14 -0.605" size="0.01 0.01 0.575" rgba="0.62 0.64 0.67 1"/>
    <site name="shelf_top" pos="0 0 0.03" size="0.22 0.16 0.03"/>
  </body>
</mujoco>

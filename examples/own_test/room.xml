<!-- A wall, a door sill and a loose box. The robot starts at the origin, facing +x. -->
<mujoco model="room">
  <worldbody>
    <geom name="wall" type="box" pos="1.5 0.9 0.5" size="2 0.05 0.5" rgba="0.85 0.85 0.8 1"/>
    <!-- The geoms of a body named ground count as floor. -->
    <body name="ground">
      <geom name="sill" type="box" pos="0.8 0 0.01" size="0.1 0.85 0.01" rgba="0.6 0.45 0.3 1"/>
    </body>
    <body name="box" pos="2.5 -0.6 0.1">
      <freejoint/>
      <geom type="box" size="0.1 0.15 0.1" mass="0.5" rgba="0.9 0.5 0.1 1"/>
    </body>
  </worldbody>
</mujoco>

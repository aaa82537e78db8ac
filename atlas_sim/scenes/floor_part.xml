<!-- A part on the floor ahead, and a shelf to the right. The sites are where the feet are in a wide stance. -->
<mujoco model="floor_part">
  <include file="parts/defaults.xml"/>
  <worldbody>
    <frame pos="0.46 0.08 0"><include file="parts/shelf.xml"/></frame>
    <site name="left_stance" pos="0 0.4 0.05" size="0.3 0.18 0.05"/>
    <site name="right_stance" pos="0 -0.4 0.05" size="0.3 0.18 0.05"/>
    <body name="part" pos="0.42 -0.1 0.07">
      <freejoint name="part"/>
      <geom size="0.028 0.06 0.07" mass="0.5" rgba="1 0.45 0.05 1"/>
    </body>
  </worldbody>
</mujoco>

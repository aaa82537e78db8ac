<!-- A wide table before a robot on a stand. Its top is 1.12 m up. -->
<mujoco>
  <body name="table" pos="0.52 0 1.12">
    <geom pos="0 0 -0.02" size="0.37 0.85 0.02" friction="0.4" rgba="0.72 0.58 0.4 1"/>
    <geom class="drawn" pos="-0.33 -0.8 -0.58" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="-0.33 0.8 -0.58" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.33 -0.8 -0.58" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
    <geom class="drawn" pos="0.33 0.8 -0.58" size="0.01 0.01 0.54" rgba="0.62 0.64 0.67 1"/>
  </body>
  <camera name="video" pos="1.55 0.55 2.05" xyaxes="-0.4 0.92 0 -0.5 -0.22 0.84"/>
</mujoco>

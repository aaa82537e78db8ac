<!-- What the built-in scenes share. Sites are regions for tasks, and group 3 hides them. -->
<mujoco>
  <compiler angle="radian"/>
  <!-- Without these iterations, a pinched part creeps out at 1 mm/s. -->
  <option noslip_iterations="3"/>
  <default>
    <geom type="box"/>
    <site type="box" group="3"/>
    <default class="drawn">
      <geom contype="0" conaffinity="0" density="0"/>
    </default>
  </default>
</mujoco>

// Click to go: a marker on the floor, whose arrow says which way the robot will face.

import { $, makeSvg, onDrag, write } from "./dom.js";
import { DEGREES, reframed } from "./maths.js";

const RADIUS = 0.3, ARROW = 0.6, FARTHEST = 30; // m
const RIM = Array.from({ length: 33 }, (_, i) => (i * Math.PI) / 16);

export class Goal {
  constructor(svg, viewer, send) {
    Object.assign(this, { svg, viewer, chosen: null, frame: null });
    [this.ring, this.shaft, this.tip] = ["polygon", "polyline", "circle"].map((tag) => svg.appendChild(makeSvg(tag)));
    onDrag(this.tip, () => ({ move: (dx, dy, event) => this.turn(viewer.pointAt(event)) }));
    $("no-go").onclick = () => (this.chosen = null);
    $("go").onclick = () => {
      const [x, y, yaw] = reframed(this.chosen, this.inWorld(), this.frame.pose);
      send("go_to", { x, y, yaw });
      this.chosen = null;
    };
  }

  /** In simulation the view shows the true world, from which the robot's own estimate drifts. */
  inWorld() {
    const { base, heading } = this.frame.scene;
    return [base[0], base[1], heading];
  }

  choose(point) {
    if (!point || !this.frame?.steers || $("driving").disabled) return;
    const [x, y] = this.inWorld();
    const way = [point[0] - x, point[1] - y];
    if (Math.hypot(...way) < FARTHEST) this.chosen = [point[0], point[1], Math.atan2(way[1], way[0])];
    this.place();
  }

  turn(point) {
    if (point && this.chosen) this.chosen[2] = Math.atan2(point[1] - this.chosen[1], point[0] - this.chosen[0]);
    this.place();
  }

  show(frame) {
    const { pose, speed, scene, steers } = frame;
    this.frame = pose && scene ? frame : null;
    const rounded = (value, digits) => (Number(value.toFixed(digits)) || 0).toFixed(digits); // without a "-0.0"
    write($("whereabouts"), pose ? `x ${rounded(pose[0], 2)} m · y ${rounded(pose[1], 2)} m · ${rounded(DEGREES * pose[2], 0)}° · ${speed.toFixed(1)} m/s` : "");
    if (!steers || !this.frame) this.chosen = null;
    $("destination").hidden = !this.chosen;
    if (!this.chosen) return;
    const distance = Math.hypot(...reframed(this.chosen, this.inWorld(), [0, 0, 0]).slice(0, 2));
    write($("destination-text"), `${distance.toFixed(1)} m away. Drag the dot to turn.`);
  }

  place() {
    const { frame, viewer, chosen } = this;
    const goal = chosen ?? (frame?.mission?.goal && reframed(frame.mission.goal, frame.pose, this.inWorld()));
    const at = (radius, angle) => viewer.project([goal[0] + radius * Math.cos(angle), goal[1] + radius * Math.sin(angle), viewer.ground]);
    const points = goal && viewer.camera ? [at(0, 0), at(ARROW, goal[2]), ...RIM.map((angle) => at(RADIUS, angle))] : [null];
    this.svg.classList.toggle("empty", points.includes(null));
    this.svg.classList.toggle("chosen", Boolean(chosen));
    if (points.includes(null)) return;
    const [centre, tip, ...rim] = points;
    this.ring.setAttribute("points", rim.join(" "));
    this.shaft.setAttribute("points", `${centre} ${tip}`);
    this.tip.setAttribute("cx", tip[0]);
    this.tip.setAttribute("cy", tip[1]);
  }
}

// The 3D view's camera. It follows the robot, and a mouse or fingers orbit, pan and zoom it.

import { add, clamp, cross, lookAt, perspective, product, scale, sub, unit, wrapped } from "./maths.js";

const FOV = 0.7; // rad, of the view's shorter side
const CHEST = 0.82, CLEARANCE = 1.6; // m above the ground, and from there towards the eye
const FOLLOWING = 0.15, TURNING = 0.08; // of the way to the robot in each frame
const CLICK = 6; // pixels that a click may slip by
// An azimuth is from the robot's heading in a view that turns with it, and otherwise from x.
const VIEWS = {
  behind: { azimuth: Math.PI, elevation: 0.48, distance: 6, turns: true },
  above: { azimuth: Math.PI, elevation: 1.57, distance: 11, turns: false },
  front: { azimuth: 0.65, elevation: 0.25, distance: 4.2, turns: true },
};

export class Orbit {
  constructor(canvas, { moved, clicked }) {
    Object.assign(this, { canvas, moved, pointers: new Map() });
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.slip = this.pointers.size || event.button ? Infinity : 0;
      this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
    };
    canvas.onpointermove = (event) => this.pointers.has(event.pointerId) && this.drag(event);
    canvas.onpointerup = (event) => this.pointers.has(event.pointerId) && this.slip < CLICK && clicked(event);
    canvas.onlostpointercapture = (event) => this.pointers.delete(event.pointerId);
    canvas.addEventListener("wheel", (event) => (event.preventDefault(), this.zoom(Math.exp(event.deltaY / 800))), { passive: false });
  }

  choose(name) {
    Object.assign(this, VIEWS[name], { name, offset: [0, 0, 0] });
    this.moved();
  }

  /** The heading of a robot that tumbles would spin the view, so it counts only if `upright`. */
  follow({ base, heading, ground }, upright) {
    const target = [base[0], base[1], ground + CHEST];
    this.target = this.target ? add(this.target, scale(sub(target, this.target), FOLLOWING)) : target;
    this.heading ??= heading;
    if (upright) this.heading += TURNING * wrapped(heading - this.heading);
  }

  drag(event) {
    const [from, to] = [this.pointers.get(event.pointerId), [event.clientX, event.clientY]];
    const [dx, dy] = sub(to, from);
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.pointers.set(event.pointerId, to);
    this.slip += Math.hypot(dx, dy);
    if (this.slip < CLICK || !this.target) return;
    if (other) {
      this.zoom(Math.hypot(...sub(from, other)) / (Math.hypot(...sub(to, other)) || 1));
      this.pan(dx / 2, dy / 2);
    } else if (event.buttons > 1 || event.ctrlKey || !this.turns) this.pan(dx, dy);
    else {
      this.azimuth -= dx / 150;
      this.elevation = clamp(this.elevation + dy / 200, 0.02, 1.5);
    }
    this.moved();
  }

  /** Along the floor, by as much as the pointer has moved. */
  pan(dx, dy) {
    const metres = (2 * this.distance * Math.tan(FOV / 2)) / Math.min(this.canvas.clientWidth, this.canvas.clientHeight);
    const [c, s] = [Math.cos(this.yaw()), Math.sin(this.yaw())];
    this.offset = add(this.offset, scale([s * dx - c * dy, -c * dx - s * dy, 0], metres));
  }

  zoom(factor) {
    this.distance = clamp(this.distance * factor, 1, 30);
    this.moved();
  }

  yaw() {
    return this.azimuth + (this.turns ? this.heading : 0);
  }

  /** What is near the eye is cut away, so that a wall or a ceiling seldom hides the robot. */
  camera() {
    const { elevation, distance, canvas } = this;
    const back = [Math.cos(this.yaw()) * Math.cos(elevation), Math.sin(this.yaw()) * Math.cos(elevation), Math.sin(elevation)];
    const [target, aspect] = [add(this.target, this.offset), canvas.clientWidth / canvas.clientHeight];
    const eye = add(target, scale(back, distance));
    const slope = Math.tan(FOV / 2) / Math.min(aspect, 1);
    const nearestFloor = (CHEST + distance * back[2]) / (back[2] + slope * Math.cos(elevation));
    const near = Math.max(Math.min(distance - CLEARANCE, 0.95 * nearestFloor), 0.1);
    const right = unit(cross([0, 0, 1], back));
    /** The direction through a point of the view, whose coordinates go from -1 to 1. */
    const ray = (x, y) => sub(add(scale(right, x * slope * aspect), scale(cross(back, right), y * slope)), back);
    return { eye, target, ray, matrix: product(perspective(2 * Math.atan(slope), aspect, near, 100), lookAt(eye, target)) };
  }
}

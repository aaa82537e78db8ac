// Handles over the 3D view: a dot on each part, and arrows and rings on the one that is chosen.

import { makeSvg, onDrag, spaced } from "./dom.js";
import { aboutZ, add, clamp, dot, rotate, scale, sub } from "./maths.js";

const AXES = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const ARROW = 0.3, RING = 0.15, FARTHEST = 1.5; // m
const RING_ANGLES = Array.from({ length: 41 }, (_, i) => (i * Math.PI) / 20);
const NONE = [0, 0, 0], OFF_SCREEN = [-100, -100];

export class Handles {
  constructor(svg, viewer, send) {
    Object.assign(this, { svg, viewer, send, parts: [], chosen: null, grabbed: null });
    this.gizmo = makeSvg("g");
    this.dots = makeSvg("g");
    const piece = (tag, kind, axis) => this.gizmo.appendChild(makeSvg(tag, { class: `${kind} axis-${"xyz"[axis]}` }));
    this.rings = AXES.map((_, axis) => piece("polyline", "ring", axis));
    this.shafts = AXES.map((_, axis) => piece("polyline", "shaft", axis));
    this.tips = AXES.map((_, axis) => piece("circle", "tip", axis));
    AXES.forEach((_, axis) => {
      onDrag(this.tips[axis], () => this.slide(axis));
      onDrag(this.rings[axis], (press) => this.rotate(axis, press));
    });
    svg.append(this.gizmo, this.dots);
  }

  offer(parts) {
    if (parts.join() === this.parts.join()) return;
    this.parts = parts;
    if (!parts.includes(this.chosen)) this.chosen = parts[0] ?? null;
    const dotFor = (part) => {
      const circle = makeSvg("circle", { class: "dot", "data-part": part });
      circle.appendChild(makeSvg("title")).textContent = spaced(part);
      circle.addEventListener("pointerdown", () => ((this.chosen = part), this.place()));
      return circle;
    };
    this.dots.replaceChildren(...parts.map(dotFor));
    this.place();
  }

  place() {
    const { viewer } = this;
    this.svg.classList.toggle("empty", !this.chosen || !viewer.camera);
    if (!this.chosen || !viewer.camera) return;
    const centreOn = (circle, [x, y]) => (circle.setAttribute("cx", x), circle.setAttribute("cy", y));
    for (const circle of this.dots.children) {
      centreOn(circle, viewer.project(viewer.scene.parts[circle.dataset.part]) ?? OFF_SCREEN);
      circle.classList.toggle("chosen", circle.dataset.part === this.chosen);
    }
    AXES.forEach((way, axis) => {
      const tip = this.onScreen(scale(way, ARROW));
      centreOn(this.tips[axis], tip);
      this.shafts[axis].setAttribute("points", `${this.onScreen(NONE)} ${tip}`);
      this.rings[axis].setAttribute("points", RING_ANGLES.map((angle) => this.onRing(axis, angle)).join(" "));
    });
  }

  /** Of an offset from the handle, along the robot's own axes. */
  onScreen(offset) {
    const { scene } = this.viewer;
    const { origin, heading, shift } = this.grabbed ?? { origin: scene.parts[this.chosen], heading: scene.heading, shift: NONE };
    return this.viewer.project(add(origin, rotate(aboutZ(heading), add(shift, offset)))) ?? OFF_SCREEN;
  }

  onRing(axis, angle) {
    const [u, v] = [AXES[(axis + 1) % 3], AXES[(axis + 2) % 3]];
    return this.onScreen(add(scale(u, RING * Math.cos(angle)), scale(v, RING * Math.sin(angle))));
  }

  slide(axis) {
    const perMetre = scale(sub(this.onScreen(scale(AXES[axis], ARROW)), this.onScreen(NONE)), 1 / ARROW);
    return this.grab(perMetre, FARTHEST, (metres) => ({ shift: scale(AXES[axis], metres), turn: NONE }));
  }

  rotate(axis, press) {
    const box = this.svg.getBoundingClientRect();
    const away = (angle) => Math.hypot(...sub(this.onRing(axis, angle), [press.clientX - box.x, press.clientY - box.y]));
    const at = RING_ANGLES.reduce((best, angle) => (away(angle) < away(best) ? angle : best));
    const perRadian = sub(this.onRing(axis, at + 0.5), this.onRing(axis, at - 0.5));
    return this.grab(perRadian, Math.PI, (angle) => ({ shift: NONE, turn: scale(AXES[axis], angle) }));
  }

  /** A handle that is seen end on would otherwise fly off at the first pixel. */
  grab(perUnit, most, motionFor) {
    const { chosen: part, viewer } = this;
    const squared = Math.max(dot(perUnit, perUnit), (viewer.canvas.clientHeight / 20) ** 2);
    let motion = motionFor(0);
    this.grabbed = { origin: viewer.scene.parts[part], heading: viewer.scene.heading, shift: NONE };
    const move = (dx, dy) => {
      motion = motionFor(clamp(dot([dx, dy], perUnit) / squared, -most, most));
      this.grabbed.shift = motion.shift;
      this.send("drag", { part, ...motion });
      this.place();
    };
    const end = () => {
      this.grabbed = null;
      this.send("drag", { part, ...motion, done: true });
    };
    return { move, end };
  }
}

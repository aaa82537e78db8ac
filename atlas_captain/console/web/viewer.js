// The robot and its scene in 3D. A worker draws them, so that however slow that is, this thread
// is free to answer the frames. If this thread hangs, nothing answers them, and the robot stops.

import { $, toast } from "./dom.js";
import { add, scale, sub, transform } from "./maths.js";
import { Orbit } from "./orbit.js";

const SLOW = 45, LONGEST_REST = 1500; // ms
const COARSEST = 0.5; // of the CSS pixels along a side
const TRAIL_STEP = 0.25, TRAIL_JUMP = 2, TRAIL_POINTS = 1000; // m, m, and at most

export class Viewer {
  /** `drawn()` is called whenever the picture has changed, and `clicked(point)` for the ground. */
  constructor(canvas, { drawn, clicked }) {
    Object.assign(this, { canvas, drawn, trail: [], sent: {}, sharpness: devicePixelRatio });
    this.orbit = new Orbit(canvas, { moved: () => this.redraw(), clicked: (event) => clicked(this.pointAt(event)) });
    this.worker = new Worker("renderer.js", { type: "module" });
    this.worker.onmessage = ({ data }) => (data.problem ? toast(`The 3D view cannot be drawn: ${data.problem}`) : this.finish(data));
    const offscreen = canvas.transferControlToOffscreen();
    this.worker.postMessage({ canvas: offscreen }, [offscreen]);
    for (const button of $("views").children) button.onclick = () => ((this.usual = null), this.choose(button.name));
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  load(floating) {
    this.floating = floating;
    this.worker.postMessage({ load: true });
  }

  choose(name) {
    for (const button of $("views").children) button.classList.toggle("on", button.name === name);
    this.orbit.choose(name);
  }

  show({ scene, map, mode, steers, teleop }) {
    // Until the captain picks a view, it is from behind, or from the front for work on the spot.
    const usual = this.floating && (steers || !teleop.parts.length) ? "behind" : "front";
    this.latest = scene;
    if (map) this.mapped = { ...scene, map };
    this.orbit.follow(scene, steers || mode === "hold" || mode === "balance");
    if (this.usual !== null && this.usual !== usual) this.choose((this.usual = usual));
    const here = [scene.base[0], scene.base[1], scene.ground];
    const way = this.trail.length ? Math.hypot(...sub(here, this.trail.at(-1))) : Infinity;
    if (mode === "hold" || way > TRAIL_JUMP) this.trail = [here]; // it was put there
    else if (way > TRAIL_STEP) this.trail = [...this.trail.slice(1 - TRAIL_POINTS), here];
    this.redraw();
  }

  /** Show the floor that a behavior would sweep, or none. */
  showSweep(behavior) {
    this.sweep = this.mapped?.map.sweeps[behavior] ?? [];
    this.redraw();
  }

  get ground() {
    return this.scene.ground;
  }

  /** Where a point of the world is on the canvas, in CSS pixels, or null if it is behind the eye. */
  project(point) {
    const [x, y, , w] = transform(this.camera.matrix, [...point, 1]);
    return w > 0 ? [((1 + x / w) / 2) * this.canvas.clientWidth, ((1 - y / w) / 2) * this.canvas.clientHeight] : null;
  }

  /** The point under a pointer that is level with the robot's feet, or null for the sky. */
  pointAt({ clientX, clientY }) {
    if (!this.camera) return null;
    const [{ eye, ray }, box] = [this.camera, this.canvas.getBoundingClientRect()];
    const way = ray((2 * (clientX - box.x)) / box.width - 1, 1 - (2 * (clientY - box.y)) / box.height);
    return way[2] < 0 ? add(eye, scale(way, (this.ground - eye[2]) / way[2])) : null;
  }

  redraw() {
    this.outdated = true;
    if (this.latest && this.orbit.name) this.busy ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { canvas, latest: scene, trail, mapped, sweep, sent } = this;
    const { matrix, eye, target } = (this.drawing = { scene, ...this.orbit.camera() });
    const size = [canvas.clientWidth, canvas.clientHeight].map((pixels) => Math.max(Math.round(pixels * this.sharpness), 1));
    this.outdated = false;
    this.sent = { trail, mapped, sweep };
    const changed = Object.entries(this.sent).filter(([name, layer]) => layer !== sent[name]);
    this.worker.postMessage({ picture: { size, matrix, eye, target, scene, ...Object.fromEntries(changed) } });
  }

  /** A slow picture is followed by a rest and by a coarser one, which leaves the CPU to the robot. */
  finish({ took }) {
    [this.camera, this.scene] = [this.drawing, this.drawing.scene];
    this.drawn();
    const change = took > 2 * SLOW ? 0.9 : took < SLOW / 2 ? 1.05 : 1;
    this.sharpness = Math.min(Math.max(this.sharpness * change, COARSEST), devicePixelRatio);
    const resume = () => {
      this.busy = 0;
      if (this.outdated) this.redraw();
    };
    if (took > SLOW) setTimeout(resume, Math.min(3 * took, LONGEST_REST));
    else resume();
  }
}

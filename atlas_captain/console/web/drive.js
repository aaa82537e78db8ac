// Driving by keys, gamepad or finger. Each has a dead-man: Shift, the left bumper, or the touch.

import { $, onDrag } from "./dom.js";
import { add, clamp } from "./maths.js";

const KEYS = {
  KeyW: [1, 0, 0], KeyS: [-1, 0, 0], KeyQ: [0, 1, 0], KeyE: [0, -1, 0], KeyA: [0, 0, 1], KeyD: [0, 0, -1],
  ArrowUp: [1, 0, 0], ArrowDown: [-1, 0, 0], ArrowLeft: [0, 0, 1], ArrowRight: [0, 0, -1],
};
const B = 1, LEFT_BUMPER = 4, BACK = 8, START = 9; // of the standard gamepad
const DEAD_ZONE = 0.15;
const SIDEWAYS = 0.5, TURN = 0.9; // share of the speed, and rad/s

export const pastDeadZone = (x) => (Math.sign(x) * Math.max(Math.abs(x) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);

export function velocityOf(shares, speed) {
  const [forward, sideways, turn] = shares.map((share) => clamp(share, -1, 1));
  return [forward * speed, sideways * speed * SIDEWAYS, turn * TURN];
}

export class Drive {
  constructor({ stop, estop }) {
    Object.assign(this, { stop, estop, keys: new Set(), shift: false, touch: null, buttons: [] });
    addEventListener("keydown", (event) => {
      if (event.code === "Escape") stop();
      if (event.target.matches?.("input[type=text], textarea")) return;
      this.shift = event.shiftKey;
      if (!(event.code in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
      this.keys.add(event.code);
      if (event.shiftKey) event.preventDefault();
    });
    addEventListener("keyup", (event) => {
      this.shift &&= event.shiftKey;
      this.keys.delete(event.code);
    });
    setInterval(() => this.fromGamepad(), 30); // its e-stop must not wait for a frame
    // A page that is not in front is never told that a key has come up.
    addEventListener("blur", () => this.letGo());
    document.addEventListener("visibilitychange", () => this.letGo());
    onDrag($("stick"), () => ({
      move: (dx, dy) => (this.touch = [-dy / 45, 0, -dx / 45]),
      end: () => (this.touch = null),
    }));
  }

  letGo() {
    this.keys.clear();
    Object.assign(this, { shift: false, touch: null });
  }

  /** In m/s and rad/s, or null unless a dead-man is held. */
  velocity() {
    const shares = this.fromGamepad() ?? this.touch ?? this.fromKeys();
    const [forward, sideways, turn] = shares ?? [0, 0, 0];
    const knob = [-turn - sideways, -forward].map((share) => `${32 * clamp(share, -1, 1)}px`).join(" ");
    if (knob !== this.knob) $("knob").style.translate = this.knob = knob;
    $("stick").classList.toggle("held", Boolean(shares));
    return shares && velocityOf(shares, $("speed").valueAsNumber);
  }

  fromKeys() {
    if (!this.shift || !this.keys.size) return null;
    return [...this.keys].reduce((sum, code) => add(sum, KEYS[code]), [0, 0, 0]);
  }

  fromGamepad() {
    const pad = [...(navigator.getGamepads?.() ?? [])].find((one) => one?.mapping === "standard");
    const [before, now] = [this.buttons, pad?.buttons.map((button) => button.pressed) ?? []];
    this.buttons = now;
    if (now[BACK] && now[START] && !(before[BACK] && before[START])) this.estop();
    if (now[B] && !before[B]) this.stop();
    if (!now[LEFT_BUMPER] || !document.hasFocus()) return null;
    return [1, 0, 2].map((axis) => -pastDeadZone(pad.axes[axis]));
  }
}

// Driving by keys, gamepad or finger. Each has a dead-man: Shift, the left bumper, or the touch.

import { $, mirror, onDrag, write } from "./dom.js";
import { add, clamp } from "./maths.js";

const KEYS = {
  KeyW: [1, 0, 0], KeyS: [-1, 0, 0], KeyQ: [0, 1, 0], KeyE: [0, -1, 0], KeyA: [0, 0, 1], KeyD: [0, 0, -1],
  ArrowUp: [1, 0, 0], ArrowDown: [-1, 0, 0], ArrowLeft: [0, 0, 1], ArrowRight: [0, 0, -1],
};
const B = 1, LEFT_BUMPER = 4, BACK = 8, START = 9; // of the standard gamepad
const DEAD_ZONE = 0.15;
const TALL = 10; // m; a policy clamps this to its greatest height
const TRAVEL = 45; // pixels of a finger for a full command
const SIDEWAYS = 0.5, TURN = 0.9; // share of the speed, and rad/s

export const pastDeadZone = (x) => (Math.sign(x) * Math.max(Math.abs(x) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);

export function velocityOf(shares, speed) {
  const [forward, sideways, turn] = shares.map((share) => clamp(share, -1, 1));
  return [forward * speed, sideways * speed * SIDEWAYS, turn * TURN];
}

const sum = (vectors) => (vectors.length ? vectors.reduce(add) : null);

/** Nobody types by holding Shift and a letter down. That is driving, so its first letter is taken back. */
function leavesTextBox({ repeat, shiftKey, code, key, target: box }) {
  if (!(repeat && shiftKey && code in KEYS && key.length === 1)) return false;
  const end = box.selectionStart;
  if (box.value[end - 1] === key) box.setRangeText("", end - 1, end);
  box.dispatchEvent(new Event("input"));
  box.blur();
  return true;
}

export class Drive {
  constructor({ send, estop }) {
    Object.assign(this, { send, estop, keys: new Set(), shift: false, touches: new Map(), buttons: [] });
    addEventListener("keydown", (event) => {
      if (event.target.matches?.("input[type=text]") && !leavesTextBox(event)) return;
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
    const pads = { stick: (dx, dy) => [-dy, 0, -dx], sidestick: (dx) => [0, -dx, 0] };
    for (const [id, shares] of Object.entries(pads)) {
      onDrag($(id), () => ({
        move: (dx, dy) => this.touches.set(id, shares(dx / TRAVEL, dy / TRAVEL)),
        end: () => this.touches.delete(id),
      }));
    }
    $("height").oninput = () => {
      const { valueAsNumber: metres, max } = $("height");
      send("height", { metres: metres < max ? metres : TALL });
    };
  }

  /** The sliders offer what the running policy can do, and the height is the one that it follows. */
  show({ steers, commands: { max_speed, min_height, max_height, height } }) {
    const slider = $("height");
    $("driving").classList.toggle("idle", !steers);
    if (steers && max_speed > 0) $("speed").max = max_speed;
    write($("speed-text"), `${$("speed").valueAsNumber.toFixed(1)} m/s`);
    slider.parentElement.hidden = !(min_height < max_height);
    if (slider.parentElement.hidden) return;
    Object.assign(slider, { min: min_height, max: max_height, disabled: !steers });
    mirror(slider, height);
    write($("height-text"), `${slider.valueAsNumber.toFixed(2)} m`);
  }

  letGo() {
    this.keys.clear();
    this.touches.clear();
    this.shift = false;
  }

  /** In m/s and rad/s, or null unless a dead-man is held. */
  velocity() {
    const shares = this.fromGamepad() ?? sum([...this.touches.values()]) ?? this.fromKeys();
    const [forward, sideways, turn] = (shares ?? [0, 0, 0]).map((share) => `${-26 * clamp(share, -1, 1)}px`);
    $("stick").firstChild.style.translate = `${turn} ${forward}`;
    $("sidestick").firstChild.style.translate = sideways;
    $("driving").classList.toggle("held", Boolean(shares));
    return shares && velocityOf(shares, $("speed").valueAsNumber);
  }

  fromKeys() {
    return this.shift ? sum([...this.keys].map((code) => KEYS[code])) : null;
  }

  fromGamepad() {
    const pad = [...(navigator.getGamepads?.() ?? [])].find((one) => one?.mapping === "standard");
    const [before, now] = [this.buttons, pad?.buttons.map((button) => button.pressed) ?? []];
    this.buttons = now;
    if (now[BACK] && now[START] && !(before[BACK] && before[START])) this.estop();
    if (now[B] && !before[B]) this.send("stop");
    if (!now[LEFT_BUMPER] || !document.hasFocus()) return null;
    return [1, 0, 2].map((axis) => -pastDeadZone(pad.axes[axis]));
  }
}

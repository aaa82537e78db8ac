// Building and updating the page. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function makeSvg(tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const shown = new WeakMap();

/** Fills an element with `build(data)`, unless it shows that data already. */
export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...build(data));
}

const SETTLING = 1500; // ms in which the robot reports what a slider has asked for
const touched = new WeakMap();
addEventListener("input", (event) => touched.set(event.target, performance.now()), true);

/** Sets a slider to what the robot reports, unless somebody is moving it. */
export function mirror(slider, value) {
  const resting = performance.now() - (touched.get(slider) ?? -Infinity) > SETTLING;
  if (resting && !slider.matches(":active")) slider.value = value;
}

/** The JSON at an address, to which a body is posted. A refusal is thrown, in the server's words. */
export async function ask(address, body, options = {}) {
  const answer = await fetch(address, body && { method: "POST", body, ...options });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

let toastTimer;

export function toast(text) {
  write($("toast"), text);
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 6000);
}

/** Calls `move(dx, dy, event)` with the pixels since the press, and `end()` however it ends. */
export function onDrag(element, begin) {
  element.addEventListener("pointerdown", (press) => {
    press.stopPropagation();
    const { move, end } = begin(press);
    const over = new AbortController();
    const options = { signal: over.signal };
    const finish = () => (over.abort(), end?.());
    const moved = (event) => move(event.clientX - press.clientX, event.clientY - press.clientY, event);
    element.setPointerCapture(press.pointerId);
    element.addEventListener("pointermove", moved, options);
    element.addEventListener("lostpointercapture", finish, options);
    window.addEventListener("blur", finish, options);
  });
}

export const spaced = (name) => name.replaceAll("_", " ");

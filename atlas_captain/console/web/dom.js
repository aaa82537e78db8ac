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

// What the console and the headset's page both show of a frame.

import { $, fill, make, spaced, write } from "./dom.js";

export function nameOfOperator() {
  return $("name").value.slice(0, 64);
}

export function wireHeader(link) {
  $("estop").onpointerdown = () => link.estop(); // before a hurried finger can slide off
  $("estop").onclick = (event) => event.detail === 0 && link.estop();
  $("stop").onclick = () => link.send("stop");
  $("reset").onclick = () => link.send("reset");
  $("control").onclick = () => link.send(link.frame?.in_control ? "release" : "take");
  $("name").value = localStorage.getItem("name") ?? "";
  $("name").onchange = () => (localStorage.setItem("name", $("name").value), link.watch());
}

export function showHeader(frame) {
  const bad = frame.mode === "estop" || !frame.mode;
  write($("mode"), frame.mode || "no controller");
  $("mode").className = `pill ${bad ? "bad" : frame.mode === "passive" ? "" : "good"}`;
  const other = frame.operator && !frame.in_control;
  write($("control"), frame.in_control ? "Give up control" : other ? `${frame.operator} has control` : "Take control");
  $("control").classList.toggle("on", frame.in_control);
  for (const element of document.querySelectorAll(".operated")) element.disabled = Boolean(other);
  showAlarm(alarmsOf(frame), frame.mode === "estop" || Object.keys(frame.faults).length > 0);
}

export function showLost() {
  write($("mode"), "no link");
  $("mode").className = "pill bad";
  showAlarm([["No link", "What is shown is old. Trying again…"]], !$("reset").hidden);
}

export function alarmsOf(frame) {
  return [
    ...(frame.mode ? [] : [["No controller", "It is starting, or has gone silent"]]),
    ...(frame.mode === "estop" ? [["E-stop", "Every joint is damped until a reset"]] : []),
    ...Object.entries(frame.faults),
    ...(frame.teleop.held && frame.teleop.parts.length ? [["Held still", frame.teleop.held]] : []),
  ];
}

function showAlarm(alarms, resettable) {
  $("alarm").hidden = !alarms.length;
  $("reset").hidden = !resettable;
  fill($("alarms"), alarms, (rows) => rows.map(([name, cause]) => make("li", {}, make("b", {}, name), " ", cause)));
}

/** The buttons stay as they are, so that a click is never lost to an update. */
export function showBehaviors(link, behaviors) {
  const button = (name) =>
    make("button", { className: "behavior", name, onclick: () => link.send("start", { behavior: name }) },
      make("b", {}, spaced(name)), make("span", { className: "state" }), make("small"));
  fill($("behaviors"), behaviors.map(([name]) => name), (names) => names.map(button));
  behaviors.forEach(([, description, state, reason], i) => {
    const element = $("behaviors").children[i];
    const [, badge, detail] = element.children;
    if (element.dataset.state !== state) element.dataset.state = state;
    write(badge, state);
    write(detail, state === "refused" || state === "failed" ? reason : description);
  });
}

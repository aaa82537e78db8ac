// The top bar and the alarm, which the console and the headset's page share.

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
  $("name").oninput = () => (localStorage.setItem("name", $("name").value), link.watch());
  $("name").onkeydown = (event) => event.key === "Enter" && $("name").blur();
  addEventListener("keydown", (event) => event.code === "Escape" && !event.repeat && link.send("stop"));
  enable(false);
}

export function showHeader(frame) {
  const bad = frame.mode === "estop" || !frame.mode;
  write($("mode"), spaced(frame.mode) || "no controller");
  $("mode").className = `pill ${bad ? "bad" : frame.mode === "passive" ? "" : "good"}`;
  const other = frame.operator && !frame.in_control;
  write($("control"), frame.in_control ? "Give up control" : other ? `${frame.operator} has control` : "Take control");
  $("control").classList.toggle("on", frame.in_control);
  document.body.classList.remove("lost");
  enable(!other);
  showAlarm(alarmsOf(frame), frame.mode === "estop" || Object.keys(frame.faults).length > 0);
}

export function showLost() {
  write($("mode"), "no link");
  $("mode").className = "pill bad";
  write($("control"), "Take control");
  $("control").classList.remove("on");
  document.body.classList.add("lost");
  enable(false);
  showAlarm([["No link", "What is shown is old. Trying again…"]], false);
}

export function alarmsOf(frame) {
  return [
    ...(frame.mode ? [] : [["No controller", "It is starting, or has gone silent"]]),
    ...(frame.mode === "estop" ? [["E-stop", "Every joint is damped until a reset"]] : []),
    ...Object.entries(frame.faults),
    ...(frame.teleop.held && frame.teleop.parts.length ? [["Held still", frame.teleop.held]] : []),
  ];
}

function enable(on) {
  for (const element of document.querySelectorAll(".operated")) element.disabled = !on;
}

function showAlarm(alarms, resettable) {
  $("alarm").hidden = !alarms.length;
  $("reset").hidden = !resettable;
  fill($("alarms"), alarms, (rows) => rows.map(([name, cause]) => make("li", {}, make("b", {}, name), " ", cause)));
}

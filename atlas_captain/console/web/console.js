// The console's page: it joins the link to the panels.

import { Activity } from "./activity.js";
import { Behaviors } from "./behaviors.js";
import { $, fill, make, spaced, write } from "./dom.js";
import { Drive } from "./drive.js";
import { Goal } from "./goal.js";
import { Handles } from "./handles.js";
import { nameOfOperator, showHeader, showLost, wireHeader } from "./header.js";
import { JointPlots, showEvents, showHealth } from "./health.js";
import { Link } from "./link.js";
import { Loads } from "./loads.js";
import { Missions } from "./missions.js";
import { showEpisode, showPrompt, showTeleoperation, wireTasks } from "./tasks.js";
import { Viewer } from "./viewer.js";

const send = (type, fields) => link.send(type, fields);
const viewer = new Viewer($("view"), { drawn: () => (handles.place(), goal.place()), clicked: (point) => goal.choose(point) });
const handles = new Handles($("handles"), viewer, send);
const goal = new Goal($("goal"), viewer, send);
const drive = new Drive({ send, estop: () => link.estop() });
const [behaviors, missions, activity] = [new Behaviors(send, (name) => viewer.showSweep(name)), new Missions(send), new Activity()];
const loads = new Loads(send);
const plots = new JointPlots(() => link.watch());
let simulated = false;

const link = new Link({
  watch: () => ({ name: nameOfOperator(), cameras: $("show-cameras").checked, joint: $("joint").value }),
  velocity: () => drive.velocity(),
  checked: (answer) => missions.checked(answer),
  lost: showLost,
  hello(hello) {
    ({ simulated } = hello);
    drive.letGo();
    write($("robot"), `${hello.robot} · ${spaced(hello.configuration)} · ${simulated ? "simulated" : "REAL"}`);
    $("simulator").hidden = !simulated;
    $("pushes").hidden = $("driving").hidden = $("whereabouts").hidden = !hello.floating;
    $("cameras-switch").hidden = !Object.keys(hello.cameras).length;
    $("log").replaceChildren(); // the first frame brings all of it
    fill($("cameras"), Object.keys(hello.cameras), (names) => names.map(cameraFigure));
    plots.offer(hello.joints);
    viewer.load(hello.floating);
  },
  frame(frame) {
    showHeader(frame);
    for (const panel of [behaviors, missions, activity, drive, goal, loads, plots]) panel.show(frame);
    for (const show of [showHealth, showEvents, showTeleoperation, showEpisode, showPrompt, showPictures, showAdvice]) show(frame);
    handles.offer($("show-handles").checked && (frame.in_control || !frame.operator) ? frame.teleop.parts : []);
    if (frame.scene) viewer.show(frame);
  },
});

function cameraFigure(name) {
  const figure = make("figure", { title: "Click to enlarge" }, make("img", { name, alt: "" }), make("figcaption", {}, name));
  figure.onclick = () => {
    for (const each of $("cameras").children) each.classList.toggle("large", each === figure && !each.classList.contains("large"));
  };
  return figure;
}

function showPictures({ pictures }) {
  $("cameras").hidden = !pictures;
  for (const image of $("cameras").querySelectorAll("img")) {
    const jpeg = pictures?.[image.name];
    if (jpeg) image.src = `data:image/jpeg;base64,${jpeg}`;
    image.classList.toggle("stale", !jpeg);
  }
}

function showAdvice({ advice }) {
  $("advice").hidden = !advice;
  $("start-over").hidden = !simulated;
  write($("advice-text"), advice);
}

function openTab(name) {
  $("console").dataset.tab = name;
  for (const tab of $("tabs").children) tab.ariaSelected = tab.name === name;
  if (name !== "health") for (const panel of $("orders").children) panel.hidden = panel.dataset.tab !== name;
  if (name === "missions") missions.list();
}

wireHeader(link);
wireTasks(link);
openTab("behaviors");
for (const tab of $("tabs").children) tab.onclick = () => openTab(tab.name);
for (const button of $("pushes").children) button.onclick = () => send("push", { way: button.name });
$("reset-scene").onclick = $("start-over").onclick = () => send("reset_scene");
$("show-cameras").onchange = () => link.watch();

// The panels for work with the hands: prompts, teleoperation and demonstrations.

import { $, fill, make, mirror, spaced, write } from "./dom.js";

const grips = () => document.querySelectorAll("[data-hand]");

export function wireTasks(link) {
  const send = (type, fields) => link.send(type, fields);
  const onSubmit = (id, action) => {
    $(id).onsubmit = (event) => {
      event.preventDefault();
      action();
      document.activeElement.blur(); // so that the keys drive again
    };
  };
  onSubmit("prompt-form", () => send("prompt", { text: $("prompt").value }));
  onSubmit("episode-form", () => send("episode", { action: "begin", prompt: $("task").value }));
  $("tasks").onclick = ({ target }) => target.matches("button") && send("prompt", { text: target.textContent });
  $("keep").onclick = () => send("episode", { action: "keep" });
  $("keep-failure").onclick = () => send("episode", { action: "keep", outcome: "failure" });
  $("discard").onclick = () => send("episode", { action: "discard" });
  $("calibrate").onclick = () => send("calibrate");
  $("follow").onclick = () => send("follow", { engaged: !link.frame?.teleop.engaged.length });
  $("yaw").oninput = $("pitch").oninput = () => send("look", { yaw: -$("yaw").valueAsNumber, pitch: $("pitch").valueAsNumber });
  $("speed-limit").oninput = () => send("limit_speed", { speed: $("speed-limit").valueAsNumber });
  for (const slider of grips()) slider.oninput = () => send("squeeze", { hand: slider.dataset.hand, share: slider.valueAsNumber });
}

export function showPrompt({ prompt }) {
  const said = prompt?.text ? `“${prompt.text}”: ${[prompt.state, prompt.reason].filter(Boolean).join(", ")}` : "";
  $("prompt-form").hidden = !prompt;
  $("prompt-state").className = prompt?.state === "failed" ? "bad" : "";
  write($("prompt-state"), prompt ? said : "This stack has no Large Behavior Model, so it takes no prompts.");
  fill($("tasks"), prompt?.tasks ?? "", (tasks) => tasks.split("\n").filter(Boolean).map((task) => make("button", { className: "entry" }, task)));
}

export function showTeleoperation({ teleop }) {
  const { parts, live, calibrated, engaged, grip, grasp, head } = teleop;
  $("no-teleop").hidden = !($("teleop").hidden = !parts.length);
  $("trackers").hidden = !live.length;
  const stateOf = (name) => (engaged.includes(name) ? "good" : calibrated.includes(name) ? "ready" : "");
  fill($("tracker-list"), live.map((name) => [name, stateOf(name)]), (rows) =>
    rows.map(([name, state]) => make("span", { className: `pill ${state}` }, spaced(name))));
  write($("follow"), engaged.length ? "Release" : "Engage");
  mirror($("yaw"), -head[0]);
  mirror($("pitch"), head[1]);
  mirror($("speed-limit"), teleop.speed_limit);
  write($("speed-limit-label"), `up to ${teleop.speed_limit.toFixed(1)} m/s`);
  for (const slider of grips()) {
    mirror(slider, grip[slider.dataset.hand]);
    slider.parentElement.classList.toggle("grasping", grasp[slider.dataset.hand] > 0);
  }
}

export function showEpisode({ episode: { possible, seconds, kept, prompt, notes } }) {
  const recording = seconds !== null;
  Object.assign($("task"), { required: !prompt, placeholder: prompt || "What you will show" });
  $("episodes").hidden = !possible;
  $("record").hidden = $("task").disabled = recording;
  $("verdicts").hidden = !recording;
  $("episode-state").className = recording ? "recording" : "";
  write($("episode-state"), recording ? `${seconds.toFixed(1)} s` : kept === null ? "" : `${kept} kept`);
  fill($("notes"), notes, (rows) => rows.map(([index, note]) => make("li", {}, `On episode ${index}: ${note}`)));
}

// The flight logs' page.

import { $, ask, make, write } from "./dom.js";
import { estopByPost } from "./link.js";

function entry({ name, bytes, robot, seconds, faults, problem }) {
  const began = new Date(name.replace(/T(\d\d)-(\d\d)-(\d\d).*/, "T$1:$2:$3Z"));
  const length = seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
  const facts = [robot, !problem && length, `${(bytes / 1e6).toFixed(1)} MB`].filter(Boolean).join(" · ");
  const line = (className, ...text) => make("p", { className }, ...text);
  const found = problem ? [line("bad", problem)] : faults.map(([fault, cause]) => line("bad", make("b", {}, fault), " ", cause));
  const link = (text, what, properties) => make("a", { href: `runs/${name}/${what}`, ...properties }, text);
  const reports = [link("Open report", "report", { target: "_blank" }), link("Download report", "report", { download: `${name}.html` })];
  return make("li", { className: "card" },
    make("div", {}, make("b", {}, began.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })), line("", facts),
      ...(found.length ? found : [line("good", "No fault")])),
    make("div", { className: "links" }, ...(problem ? [] : reports), link("Download log", "log", { download: "" })));
}

async function list(query = {}) {
  $("older").hidden = true;
  write($("about"), "Reading the runs…");
  try {
    const { folder, runs, more } = await ask(`runs?${new URLSearchParams(query)}`);
    $("runs").append(...runs.map(entry));
    Object.assign($("older"), { hidden: !more, onclick: () => list({ before: runs.at(-1).name }) });
    const about = `The runs are in ${folder}. A report takes about a tenth of its run's time to make.`;
    write($("about"), $("runs").children.length ? about : `No run has been recorded in ${folder}.`);
  } catch (error) {
    write($("about"), error.message);
  }
}

history.replaceState(null, "", location.pathname);
$("estop").onclick = estopByPost;
list();

// The page's link to the console's node. Each frame is answered, which is how the node knows
// that the operator is still there.

import { toast } from "./dom.js";

const SILENCE = 2000; // ms without a frame, after which the page says so
const RETRY = 1000; // ms

export async function estopByPost() {
  const name = localStorage.getItem("name") ?? "";
  const answer = await fetch(`estop?${new URLSearchParams({ name })}`, { method: "POST" }).catch(() => null);
  if (!answer?.ok) toast("The e-stop did NOT reach the robot");
}

export class Link {
  /** `page` has `hello`, `frame`, `lost`, `velocity` and `watch`, and may have `refused` and `checked`. */
  constructor(page) {
    this.page = page;
    this.frame = null;
    history.replaceState(null, "", location.pathname); // a token is in a cookie by now
    addEventListener("pagehide", () => this.socket.close());
    this.connect();
  }

  connect() {
    this.socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
    this.socket.onopen = () => this.watch();
    this.socket.onmessage = (event) => this.receive(JSON.parse(event.data));
    this.socket.onclose = () => {
      this.lose();
      setTimeout(() => this.connect(), RETRY);
    };
  }

  receive(message) {
    if (message.type === "hello" || message.type === "checked") return this.page[message.type](message);
    if (message.type === "refusal") return (this.page.refused ?? toast)(message.text);
    this.frame = message;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.lose(), SILENCE);
    const velocity = this.page.velocity();
    if (velocity && !message.operator) this.send("take");
    this.send("ack", { seen: message.time, velocity });
    this.page.frame(message);
  }

  lose() {
    this.frame = null;
    this.page.lost();
  }

  watch() {
    this.send("watch", this.page.watch());
  }

  send(type, fields = {}) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(JSON.stringify({ type, ...fields }));
  }

  estop() {
    this.send("estop");
    if (!this.frame) estopByPost();
  }
}

// Which agent held which task, and when.
import { element, time } from "./parts.js";

const MOST_SPANS = 300;
const ROW_PIXELS = 32;
/** The share of the time axis that a label takes, however short its claim was. */
const LABEL_SHARE = 0.14;

export class Timeline {
  spans = [];
  open = new Map();
  /** The last commit that has been taken in. */
  sequence;

  add({ events, sequence }) {
    for (const { id, at, agent, operation, changes } of events) {
      const claims = operation === "claim" || operation === "resume";
      if (this.open.has(id) && (claims || changes.status || operation === "delete")) {
        const state = claims ? "reclaimable" : (changes.status ?? "deleted");
        const outcome = { reclaimable: "taken over", pending: "given back" }[state] ?? state.replace("_", " ");
        Object.assign(this.open.get(id), { end: Date.parse(at), state, outcome });
        this.open.delete(id);
      }
      if (claims) {
        this.open.set(id, { id, agent, start: Date.parse(at), state: "running", outcome: "held" });
        this.spans.push(this.open.get(id));
      }
    }
    this.spans = this.spans.filter((span, index) => !span.end || index >= this.spans.length - MOST_SPANS);
    this.sequence = sequence;
  }

  render(search) {
    const spans = this.spans.filter(({ id, agent }) => `${id} ${agent}`.toLowerCase().includes(search.toLowerCase()));
    if (!spans.length) return [element("p", { class: "faint" }, "No claim to show.")];
    const endOf = (span) => span.end ?? Math.max(Date.now(), span.start);
    const [first, last] = [Math.min(...spans.map((span) => span.start)), Math.max(...spans.map(endOf))];
    const range = Math.max(last - first, 1);
    const share = (millis, of = range) => `${(100 * millis) / of}%`;
    const lane = (name, track) => element("div", { class: "lane" }, element("strong", {}, name), track);
    const lanes = [...new Set(spans.map((span) => span.agent))].map((agent) => {
      const [track, rowEnds] = [element("div", { class: "track" }), []];
      for (const span of spans.filter((span) => span.agent === agent)) {
        const free = rowEnds.findIndex((end) => end <= span.start);
        const row = free < 0 ? rowEnds.length : free;
        const [held, room] = [endOf(span) - span.start, Math.max(endOf(span) - span.start, LABEL_SHARE * range)];
        rowEnds[row] = span.start + room;
        const [label, bar] = [`${span.id}: ${span.outcome}`, element("span", {})];
        const button = element("button", { class: `span ${span.state}`, "data-id": span.id, title: label }, label, bar);
        Object.assign(button.style, { left: share(span.start - first), width: share(room) });
        [button.style.top, bar.style.width] = [`${row * ROW_PIXELS}px`, share(held, room)];
        track.append(button);
      }
      track.style.height = `${rowEnds.length * ROW_PIXELS}px`;
      return lane(agent, track);
    });
    return [lane("", element("div", { class: "axis" }, time(first), time((first + last) / 2), time(last))), ...lanes];
  }
}

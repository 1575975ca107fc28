// The pieces of the page. Task text only ever goes into text nodes.

export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter(Boolean).map((child) => (child instanceof Node ? child : visible(child))));
  return made;
}

/** Control characters are shown, so that none can reverse or hide the text around it. */
function visible(text) {
  const shown = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return String(text).replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, shown);
}

export function time(instant) {
  return element("time", {}, new Date(instant).toLocaleString([], { dateStyle: "short", timeStyle: "medium" }));
}

function stateOf({ state }) {
  return element("span", { class: `state ${state}` }, state.replace("_", " "));
}

function noteOn(task) {
  const waits = task.waitingOn.slice(0, 3).join(", ") + (task.waitingOn.length > 3 ? ", …" : "");
  const notes = {
    blocked: `waits for ${waits}`,
    running: [task.owner, task.checkpoint].filter(Boolean).join(": "),
    reclaimable: task.failures >= task.maxAttempts ? "out of attempts" : `left by ${task.owner ?? "an unknown agent"}`,
    in_review: `handed in by ${task.completedBy ?? "an unknown agent"}`,
    paused: task.reason,
    failed: task.error,
    completed: task.result,
    cancelled: task.reason,
  };
  return notes[task.state]?.slice(0, 300);
}

export function card(task) {
  return element(
    "button",
    { class: `card ${task.state}`, "data-id": task.id },
    element("span", {}, element("code", {}, task.id), stateOf(task)),
    element("span", {}, task.subject),
    element("span", { class: "faint" }, noteOn(task)),
  );
}

const MOST_LINKS = 50;
const IMPLIED = ["createdAt", "createdBy", "updatedAt", "version"];

function links(ids) {
  const rest = ids.length > MOST_LINKS && `and ${ids.length - MOST_LINKS} more`;
  return [...ids.slice(0, MOST_LINKS).map((id) => element("button", { "data-id": id }, id)), rest].filter(Boolean);
}

function section(title, items) {
  return items.length ? [element("h3", {}, title), element("ol", {}, items.map((it) => element("li", {}, it)))] : [];
}

export function details({ task, remedies }, { events, total }) {
  const fields = {
    Description: task.description,
    Priority: String(task.priority),
    Labels: task.labels.join(", "),
    Owner: task.owner,
    "Lease ends": task.leaseExpiresAt && time(task.leaseExpiresAt),
    Failures: task.failures && `${task.failures} of ${task.maxAttempts}`,
    "Part of": links(task.parent ? [task.parent] : []),
    "Blocked by": links(task.blockedBy),
    "Waiting on": links(task.waitingOn),
    Blocks: links(task.blocks),
    Reason: task.reason,
    Answer: task.answer,
    Checkpoint: task.checkpoint,
    Artifacts: task.artifacts.join("\n"),
    Result: task.result,
    Evidence: task.evidence.join("\n"),
    Error: task.error,
  };
  const given = Object.entries(fields).filter(([, value]) => value && value.length !== 0);
  const latestFirst = events.toReversed();
  const checkpoints = latestFirst.filter((event) => event.changes.checkpoint);
  const changed = (event) => Object.keys(event.changes).filter((field) => !IMPLIED.includes(field));
  return [
    element("button", { id: "close" }, "Close"),
    element("h2", {}, task.subject),
    element("p", {}, element("code", {}, task.id), " ", stateOf(task)),
    element("dl", {}, given.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
    ...section("To move it on", remedies.slice(0, 10).map((command) => element("code", {}, command))),
    ...section("Checkpoints", checkpoints.map((it) => [time(it.at), ` ${it.agent}\n${it.changes.checkpoint}`])),
    ...section(
      total > events.length ? `History: the latest ${events.length} of ${total}` : "History",
      latestFirst.map((it) => [
        time(it.at),
        ` ${it.operation} by ${it.agent}\n`,
        element("span", { class: "faint" }, changed(it).join(", ")),
      ]),
    ),
  ];
}

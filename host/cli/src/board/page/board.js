// Keeps the page in step with the store. Each view asks for only as much as it shows.
import { card, details, element } from "./parts.js";
import { Timeline } from "./timeline.js";

const COLUMNS = {
  "Needs a person": ["paused", "in_review", "failed"],
  "In progress": ["in_progress"],
  Ready: ["ready"],
  Waiting: ["blocked", "scheduled"],
  Finished: ["completed", "cancelled"],
};
const CARDS_AT_A_TIME = 30;
const TASKS_IN_GRAPH = 40;
/** Between two refreshes, so that busy agents do not keep the page from its user. */
const PAUSE_MS = 150;

const byId = (id) => document.getElementById(id);
const [limits, timeline, warnings] = [{}, new Timeline(), new Set()];
const shown = { view: "columns", chosen: undefined };

async function post(page, question) {
  return (await fetch(page, { method: "POST", body: JSON.stringify(question) })).json();
}

async function ask(request) {
  const reply = await post("ask", request);
  if (reply.error) throw Object.assign(new Error(`${reply.error.message} ${reply.error.hint}`), reply.error);
  reply.warnings.forEach((warning) => warnings.add(warning));
  return reply;
}

const views = {
  async columns(search) {
    const column = async ([name, states]) => {
      const { tasks, total } = await ask({ list: { states, search, limit: (limits[name] ??= CARDS_AT_A_TIME) } });
      const heading = element("h2", {}, name, " ", element("span", { class: "faint" }, String(total)));
      const more = total > tasks.length && element("button", { "data-more": name }, "Show more");
      return element("section", { "aria-label": name }, heading, tasks.map(card), more);
    };
    return [element("div", { class: "columns" }, await Promise.all(Object.entries(COLUMNS).map(column)))];
  },

  async graph(search, total) {
    const graph = { id: shown.chosen, all: total <= TASKS_IN_GRAPH, limit: TASKS_IN_GRAPH };
    const { svg, caption } = await ask({ graph });
    const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
    for (const task of picture.querySelectorAll(".task")) {
      Object.entries({ tabindex: 0, role: "button" }).forEach((attribute) => task.setAttribute(...attribute));
      if (!task.textContent.toLowerCase().includes(search?.toLowerCase() ?? "")) task.setAttribute("opacity", 0.25);
    }
    const scope = shown.chosen ? `Around ${shown.chosen}. Close it to see all.` : "Choose a task to focus on it.";
    return [element("p", { class: "faint" }, scope, " ", caption), picture];
  },

  async timeline(search) {
    timeline.add(await ask({ log: { after: timeline.sequence, limit: 3000 } }));
    return timeline.render(search ?? "");
  },
};

/** Changes nothing that is as it was, and keeps the keyboard's place. */
function replace(container, children) {
  const markup = (nodes) => [...nodes].map((node) => node.outerHTML).join("");
  for (const it of children.flatMap((child) => [...child.querySelectorAll("[data-id]")])) {
    it.setAttribute("aria-current", it.dataset.id === shown.chosen);
  }
  if (markup(container.children) === markup(children)) return;
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(...children);
  if (!focused) return;
  const nameOf = (it) => `${it.id} ${it.dataset.id} ${it.dataset.more}`;
  const same = [...container.querySelectorAll("button, [tabindex]")].find((it) => nameOf(it) === nameOf(focused));
  same?.focus({ preventScroll: true });
}

async function showDetails() {
  const id = shown.chosen;
  byId("details").hidden = !id;
  if (!id) return;
  try {
    replace(byId("details"), details(await ask({ why: { id } }), await ask({ log: { id, limit: 100 } })));
  } catch (error) {
    if (error.code === "not_found") choose(undefined);
    else throw error;
  }
}

async function draw() {
  warnings.clear();
  try {
    const { store, total, counts } = await ask({ status: {} });
    const wanted = total - counts.cancelled;
    Object.assign(byId("progress"), { max: wanted || 1, value: counts.completed });
    [byId("done").textContent, byId("store").textContent] = [`${counts.completed} of ${wanted} done`, store];
    const view = async () => replace(byId("view"), await views[shown.view](byId("search").value || undefined, total));
    await Promise.all([view(), showDetails()]);
  } catch (error) {
    warnings.add(error.code ? error.message : "The board has stopped. What you see may be out of date.");
  }
  byId("notice").textContent = [...warnings].join(" ");
}

let [drawing, isQueued] = [Promise.resolve(), false];

/** However often it is called meanwhile, one more drawing follows the one under way. */
function refresh() {
  for (const button of document.querySelectorAll("[data-view]")) {
    button.setAttribute("aria-pressed", button.dataset.view === shown.view);
  }
  if (!isQueued) drawing = drawing.then(() => (isQueued = false)).then(draw);
  isQueued = true;
  return drawing;
}

async function choose(id) {
  const left = shown.chosen;
  shown.chosen = id;
  await refresh();
  (id ? byId("details") : byId("view").querySelector(`[data-id="${left}"]`))?.focus();
}

function activate(target) {
  const { view, more, id } = target.closest("[data-view], [data-more], [data-id]")?.dataset ?? {};
  if (id || target.id === "close") return choose(id);
  if (view) shown.view = view;
  if (more) limits[more] += CARDS_AT_A_TIME;
  if (view || more) refresh();
}

document.addEventListener("click", (event) => activate(event.target));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && shown.chosen) choose(undefined);
  else if (["Enter", " "].includes(event.key) && event.target instanceof SVGElement) activate(event.target);
  else if (event.key === "/" && event.target !== byId("search")) byId("search").focus();
  else return;
  event.preventDefault();
});
byId("search").addEventListener("input", refresh);

for (let seen = null; ; await new Promise((resolve) => setTimeout(resolve, PAUSE_MS))) {
  seen = await post("wait", seen).catch(() => new Promise((resolve) => setTimeout(resolve, 2000, null)));
  await refresh();
}

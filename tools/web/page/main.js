// Polls the status, holds what the user has chosen, and has each part of the page draw itself.

import { Detail, TABS } from "./detail.js";
import { byId, html, icon, patch, setText } from "./dom.js";
import * as format from "./format.js";
import { GraphView } from "./graph.js";
import { FlowList } from "./list.js";
import { Pipeline, STATES } from "./pipeline.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 10e3;
const ZOOM_STEP = 1.4;

let pipeline = null;
const chosen = { id: null, tab: TABS[0], state: null };

const graph = new GraphView((node) => select(node?.id ?? null));
const list = new FlowList((node) => select(node.id));
const detail = new Detail(select, (tab) => choose({ tab }));
const search = byId("search");

const selected = () => pipeline?.nodes.get(chosen.id) ?? null;

function showMember(group) {
  byId("member").hidden = group === null;
  if (group === null) return;
  const count = group.members.filter((member) => member.alive).length;
  setText(byId("member"), `${group.member}, in a group of ${count}`);
}

function render() {
  if (pipeline === null) return;
  const counts = Map.groupBy(pipeline.status.flows, (flow) => flow.state);
  patch(
    byId("states"),
    STATES.filter((state) => counts.has(state) || state === chosen.state).map((state) =>
      html(
        "button",
        { class: "chip", "data-state": state, "aria-pressed": state === chosen.state },
        icon(state),
        `${counts.get(state)?.length ?? 0} ${state}`,
      ),
    ),
  );
  showMember(pipeline.status.group);
  const flows = pipeline.find(search.value, chosen.state);
  list.render(pipeline, flows, selected());
  graph.render(pipeline, flows, selected());
  detail.render(pipeline, selected(), chosen.tab);
}

function choose(changes) {
  Object.assign(chosen, changes);
  const address =
    chosen.id === null ? "" : new URLSearchParams({ node: chosen.id, tab: chosen.tab });
  history.replaceState(null, "", `#${address}`);
  render();
}

function select(id) {
  choose({ id });
  list.reveal();
  graph.reveal(selected());
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  chosen.tab = TABS.find((tab) => tab === address.get("tab")) ?? TABS[0];
  select(address.get("node"));
}

function showAll() {
  search.value = "";
  choose({ id: null, state: null });
  graph.viewport.fit();
}

// `problem` is null while the process answers.
function showConnection(problem) {
  const name = pipeline?.status.pipeline ?? "Headrace";
  const failed = pipeline?.status.flows.filter((flow) => flow.state === "failed").length;
  const asOf = pipeline === null ? "" : ` What is shown is as of ${format.clock(pipeline.time)}.`;
  document.body.classList.toggle("stale", problem !== null);
  const warning = problem !== null ? "(offline) " : failed > 0 ? `(${failed} failed) ` : "";
  document.title = warning + name;
  setText(byId("name"), name);
  setText(
    byId("pulse"),
    problem !== null ? "Offline" : pipeline.status.stopping ? "Stopping" : "Live",
  );
  setText(byId("banner"), problem === null ? "" : `${problem}${asOf} This page keeps trying.`);
  byId("banner").hidden = problem === null;
}

class Refusal extends Error {}

async function load(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.ok) return response.json();
  throw new Refusal(`The server answers: ${(await response.text()).trim().slice(0, 200)}.`);
}

async function poll() {
  let status;
  let next = pipeline;
  try {
    status = await load("status");
    // Another run may have another graph, and counts from zero.
    if (pipeline === null || status.started !== pipeline.status.started)
      next = new Pipeline(await load("graph"));
  } catch (error) {
    showConnection(
      error instanceof Refusal ? error.message : "The process has ended, or can't be reached.",
    );
    return;
  }
  next.update(status);
  const isFirst = pipeline === null;
  pipeline = next;
  showConnection(null);
  if (isFirst) followAddress();
  else render();
}

const SHORTCUTS = new Map([
  ["/", () => search.select()],
  ["j", () => list.move(1)],
  ["k", () => list.move(-1)],
  ["+", () => graph.viewport.zoom(ZOOM_STEP)],
  ["=", () => graph.viewport.zoom(ZOOM_STEP)],
  ["-", () => graph.viewport.zoom(1 / ZOOM_STEP)],
  ["0", () => graph.viewport.fit()],
  ["Escape", showAll],
]);

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search && (event.key === "Enter" || event.key === "ArrowDown")) {
    byId("list").focus();
    list.move(-Infinity);
  } else if (event.target.matches("input") && event.key === "Escape") {
    if (event.target === search) showAll();
    event.target.blur();
  } else if (!event.target.matches("input") && SHORTCUTS.has(event.key)) {
    SHORTCUTS.get(event.key)();
  } else {
    return;
  }
  event.preventDefault();
}

// The system's choice holds until the button is pressed, and again once it is pressed back.
function toggleTheme() {
  const root = document.documentElement;
  if (root.dataset.theme) delete root.dataset.theme;
  else root.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
}

document.addEventListener("keydown", onKey);
window.addEventListener("hashchange", followAddress);
search.addEventListener("input", render);
byId("home").addEventListener("click", showAll);
byId("theme").addEventListener("click", toggleTheme);
for (const [id, key] of [
  ["zoom-in", "+"],
  ["zoom-out", "-"],
  ["zoom-fit", "0"],
]) {
  byId(id).addEventListener("click", SHORTCUTS.get(key));
}
byId("states").addEventListener("click", ({ target }) => {
  const state = target.closest("button")?.dataset.state;
  if (state) choose({ state: state === chosen.state ? null : state });
});

function keepPolling() {
  poll().finally(() => setTimeout(keepPolling, POLL_MS));
}

keepPolling();

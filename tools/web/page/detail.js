// The panel under the graph: of the selected flow or dataset, or else of the whole pipeline.

import { Chart } from "./chart.js";
import { byId, html, icon, patch, setText } from "./dom.js";
import * as facts from "./facts.js";
import * as format from "./format.js";
import { LookUp } from "./lookup.js";
import { iconOf, kindOf } from "./pipeline.js";

export const TABS = ["overview", "plan", "lookup"];
const TRIGGERS = {
  real_time: "RealTime",
  micro_batch: "Micro-batch",
  batch: "Batch",
  refresh: "Refresh",
};

function headingOf(pipeline, node) {
  const aside = (text) => html("span", { class: "quiet" }, text);
  if (node === null) {
    const { started } = pipeline.status;
    const up =
      started === null ? "" : `, up for ${format.age(pipeline.time - Date.parse(started))}`;
    return [
      html("h2", {}, "All flows"),
      aside(`${pipeline.isContinuous ? "Continuous" : "Triggered"}${up}`),
    ];
  }
  const name = html("h2", { title: node.name }, node.name);
  if (!node.flow) return [icon(iconOf(node)), name, aside(kindOf(node))];
  const { flow, spec } = node;
  const age = format.age(pipeline.time - Date.parse(flow.state_since));
  const isOver = ["done", "failed", "skipped"].includes(flow.state);
  const since = flow.state_since === null ? "" : isOver ? ` ${age} ago` : ` for ${age}`;
  return [
    name,
    html("span", { class: "chip", "data-state": flow.state }, icon(flow.state), flow.state + since),
    aside(`${TRIGGERS[spec.trigger]}${spec.once ? ", once," : ""} into ${spec.target}`),
  ];
}

function makeResizable() {
  const divider = byId("divider");
  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    document.body.style.setProperty("--detail", `${window.innerHeight - event.clientY}px`);
  });
}

export class Detail {
  #lookUp = new LookUp();
  #charts = {
    rows: new Chart("Rows", { in: "in", out: "out" }, format.rate),
    latency: new Chart("Latency", { p99: "p99", p50: "p50" }, format.duration),
    worstLatency: new Chart("Top latency", { p99: "p99", p50: "p50" }, format.duration),
    lag: new Chart("Offsets", { lag: "lag", unread: "unread" }, format.count),
    bad: new Chart("Late or malformed", { bad: "" }, format.rate),
    state: new Chart("State", { state_bytes: "" }, format.bytes),
  };

  constructor(onSelectId, onTab) {
    byId("charts").append(...Object.values(this.#charts).map((chart) => chart.element));
    byId("overview").addEventListener("click", ({ target }) => {
      const link = target.closest("[data-node]");
      if (link) onSelectId(link.dataset.node);
    });
    const tabs = [...byId("tabs").children];
    tabs.forEach((tab, i) => {
      tab.addEventListener("click", () => onTab(tab.dataset.tab));
      tab.addEventListener("keydown", ({ key }) => {
        if (key !== "ArrowLeft" && key !== "ArrowRight") return;
        const next = tabs.at((i + (key === "ArrowLeft" ? -1 : 1)) % tabs.length);
        next.click();
        next.focus();
      });
    });
    makeResizable();
  }

  render(pipeline, node, wantedTab) {
    const tab = node?.flow ? wantedTab : "overview";
    patch(byId("heading"), headingOf(pipeline, node));
    byId("tabs").hidden = !node?.flow;
    for (const button of byId("tabs").children) {
      const isShown = button.dataset.tab === tab;
      button.setAttribute("aria-selected", isShown);
      button.tabIndex = isShown ? 0 : -1;
      byId(button.dataset.tab).hidden = !isShown;
    }
    if (tab === "plan") setText(byId("plan"), node.spec.plan.trim());
    else if (tab === "lookup") this.#lookUp.render(node);
    else this.#renderOverview(pipeline, node);
  }

  #renderOverview(pipeline, node) {
    if (node !== null && !node.flow) {
      byId("charts").hidden = true;
      patch(byId("notes"), []);
      patch(byId("facts"), facts.datasetFacts(pipeline, node));
      return;
    }
    patch(byId("notes"), node ? facts.flowNotes(pipeline, node) : facts.pipelineNotes(pipeline));
    patch(byId("facts"), node ? facts.flowFacts(pipeline, node) : facts.pipelineFacts(pipeline));
    const points = node ? pipeline.history.of(node.name) : pipeline.history.total;
    const now = points.at(-1);
    const isRunning = node === null || node.flow.state === "running";
    byId("charts").hidden = !isRunning && !points.some((point) => point.in > 0 || point.lag > 0);
    const isShown = {
      rows: true,
      latency: node !== null,
      worstLatency: node === null,
      lag: points.some((point) => point.lag !== null),
      bad: now.bad_rows > 0,
      state: points.some((point) => point.state_bytes > 0),
    };
    for (const [name, chart] of Object.entries(this.#charts)) {
      chart.element.hidden = !isShown[name];
      if (isShown[name]) chart.render(points);
    }
  }
}

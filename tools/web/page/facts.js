// What the details say in words and tables: of a flow, of a dataset, and of the whole pipeline.

import { card, html, icon, note, table } from "./dom.js";
import * as format from "./format.js";
import { groupCard, groupNote, shardsCard } from "./group.js";
import { iconOf } from "./pipeline.js";

const MOST_PARTITIONS = 8;
const MOST_FAILURES = 3;

const linkTo = (node) =>
  html(
    "button",
    { class: "jump", "data-node": node.id, "data-state": node.flow?.state ?? null },
    icon(iconOf(node)),
    html("span", {}, node.name),
  );
const warning = (count) =>
  html("span", { class: count > 0 ? "warning" : null }, format.exact(count));
const terms = (pairs) =>
  html(
    "dl",
    {},
    pairs.filter(Boolean).flatMap(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]),
  );

export function flowNotes(pipeline, { flow, spec }) {
  const others = flow.waits_for
    .map((name) => pipeline.flowNamed(name))
    .filter(Boolean)
    .map(linkTo);
  const hold = flow.watermark_hold;
  const isUsual =
    hold === null ||
    hold.cause === "slowest" ||
    (hold.cause === "shard" && flow.watermark !== null && flow.shards.every((s) => s.member));
  return [
    flow.error === null ? null : note(flow.state, html("pre", {}, flow.error)),
    others.length === 0
      ? null
      : note(flow.state, flow.state === "blocked" ? "Blocked by" : "Waits for", others),
    flow.state !== "skipped"
      ? null
      : note(flow.state, "It has completed before, is up to date, or is not part of this refresh."),
    isUsual
      ? null
      : note("waiting", `The watermark is held back: ${hold.text}`),
    spec.comment === null ? null : html("p", { class: "quiet" }, spec.comment),
  ];
}

function rowsCard({ group }, flows) {
  const sum = (field) => flows.reduce((total, flow) => total + flow[field], 0);
  const repartitioned = flows.map((flow) => flow.repartition).filter(Boolean);
  const moved = (field) => repartitioned.reduce((total, each) => total + each[field], 0);
  return card(
    group === null ? "Rows in this run" : "Rows on this member",
    terms([
      ["In", format.exact(sum("rows_in"))],
      ["Out", format.exact(sum("rows_out"))],
      ["Late", warning(sum("late_rows"))],
      ["Malformed", warning(sum("malformed_rows"))],
      sum("dead_letter_rows") > 0 && ["Dead letters", warning(sum("dead_letter_rows"))],
      sum("future_rows") > 0 && ["From the future", warning(sum("future_rows"))],
      repartitioned.length > 0 && [
        "Repartitioned",
        `${format.exact(moved("rows_sent"))} sent, ${format.exact(moved("rows_received"))} received`,
      ],
    ]),
  );
}

function progressCard(flow) {
  const took = format.duration(flow.checkpoint_duration_ms);
  const endToEnd = flow.end_to_end_latency_ms;
  return card(
    "Progress",
    terms([
      [
        "Checkpoint",
        flow.checkpoint_age_ms === null
          ? "none yet"
          : `${format.age(flow.checkpoint_age_ms)} ago, in ${took}`,
      ],
      ["Watermark", format.instant(flow.watermark)],
      flow.watermark_hold && ["Held by", flow.watermark_hold.text],
      ["State", flow.state_rows === 0 ? "none" : format.plural(flow.state_rows, "row")],
      endToEnd && ["End to end, p99", format.duration(endToEnd.p99)],
      ["Retries", warning(flow.retries)],
    ]),
  );
}

function partitionsCard({ sources }) {
  const all = sources
    .filter((source) => source.format !== "repartition")
    .flatMap((source) => source.partitions)
    .sort((a, b) => b.unread - a.unread || b.lag - a.lag);
  if (all.length === 0) return null;
  return card(
    all.length > MOST_PARTITIONS
      ? `The ${MOST_PARTITIONS} slowest of ${all.length} partitions`
      : "Partitions",
    table(
      [["Topic"], ["Partition", "number"], ["Unread", "number"], ["Lag", "number"]],
      all
        .slice(0, MOST_PARTITIONS)
        .map((each) => [
          each.topic,
          String(each.partition),
          format.exact(each.unread),
          format.exact(each.lag),
        ]),
    ),
  );
}

export function flowFacts({ status }, { flow }) {
  return [
    shardsCard(status, flow),
    rowsCard(status, [flow]),
    progressCard(flow),
    card(
      "Sources",
      table(
        [["Name"], ["Rows", "number"], ["Lag", "number"]],
        flow.sources.map((source) => [
          html(
            "span",
            { title: `${source.format} ${source.name}, watermark ${format.instant(source.watermark)}` },
            source.format === "repartition" ? "a repartition topic" : source.name,
          ),
          format.exact(source.rows_in),
          format.exact(source.lag),
        ]),
      ),
    ),
    flow.expectations.length === 0
      ? null
      : card(
          "Expectations",
          table(
            [["Name"], ["Passed", "number"], ["Failed", "number"]],
            flow.expectations.map((each) => [
              html("span", { title: each.dataset }, each.name),
              format.exact(each.passed),
              warning(each.failed),
            ]),
          ),
        ),
    partitionsCard(flow),
  ];
}

export function datasetFacts(pipeline, node) {
  const sides = [
    ["Written by", node.inputs.map((edge) => edge.from)],
    ["Read by", node.outputs.map((edge) => edge.to)],
  ];
  return sides
    .filter(([, flows]) => flows.length > 0)
    .map(([title, flows]) =>
      card(
        title,
        table(
          [["Flow"], ["Now"]],
          flows.map((each) => [linkTo(each), pipeline.summary(each)]),
        ),
      ),
    );
}

export function pipelineNotes(pipeline) {
  const troubled = [...pipeline.find("", "failed"), ...pipeline.find("", "retrying")];
  const more = troubled.length - MOST_FAILURES;
  return [
    groupNote(pipeline.status),
    ...troubled
      .slice(0, MOST_FAILURES)
      .map((node) =>
        note(
          node.flow.state,
          linkTo(node),
          html("span", { class: "cause" }, pipeline.summary(node)),
        ),
      ),
    more > 0 ? html("p", { class: "quiet" }, `And ${more} more, at the top of the list.`) : null,
  ];
}

export function pipelineFacts(pipeline) {
  const { status } = pipeline;
  const stateBytes = pipeline.history.total.at(-1).state_bytes;
  const leaders = (title, read, formatValue) => {
    const flows = pipeline.flows.filter((node) => read(node) > 0).sort((a, b) => read(b) - read(a));
    return flows.length === 0
      ? null
      : card(
          title,
          terms(flows.slice(0, 4).map((node) => [linkTo(node), formatValue(read(node))])),
        );
  };
  return [
    groupCard(pipeline),
    rowsCard(status, status.flows),
    card(
      "Process",
      terms([
        ["Started", format.instant(status.started)],
        [
          "Checks",
          `${status.healthy ? "healthy" : "not healthy"}, ${status.ready ? "ready" : "not ready"}`,
        ],
        ["State", `${format.bytes(stateBytes)} of ${format.bytes(status.memory_limit_bytes)}`],
        ["Version", status.version],
      ]),
    ),
    leaders("Busiest", (node) => pipeline.history.of(node.name).at(-1).in, format.rate),
    leaders("Most unread", (node) => node.flow.unread, format.exact) ??
      leaders("Most state", (node) => node.flow.state_bytes, format.bytes),
  ];
}

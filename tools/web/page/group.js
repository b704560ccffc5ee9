// What the details say of a group: its members, and who has which shard.

import { card, html, note, table } from "./dom.js";
import * as format from "./format.js";

const COLUMNS = [["Member", "member"], ["Shards"]];
const NO_OWNER = "blocked"; // The state whose colour it takes.

// `shards` are [number, state] pairs.
function tiles(shards) {
  if (shards.length === 0) return html("span", { class: "quiet" }, "none, a spare");
  return html(
    "span",
    { class: "tiles" },
    shards.map(([number, state]) =>
      html(
        "span",
        { "data-state": state ?? NO_OWNER, class: state ? null : "vacant", title: state },
        String(number),
      ),
    ),
  );
}

function memberCell(group, name) {
  if (name === null) return html("span", { class: "warning" }, "No owner");
  if (name !== group.member) return name;
  return html("span", {}, html("b", {}, name), " ", html("small", { class: "quiet" }, "this one"));
}

const unowned = (group) => [...group.owners.keys()].filter((i) => group.owners[i] === null);

export function groupNote({ group }) {
  const count = group === null ? 0 : unowned(group).length;
  if (count === 0) return null;
  return note(NO_OWNER, `${format.plural(count, "shard")} of the group without an owner`);
}

export function groupCard({ status: { group }, time }) {
  if (group === null) return null;
  const rows = group.members.map(({ name, alive, last_heard: heard, shards }) =>
    alive
      ? [memberCell(group, name), tiles(shards.map((shard) => [shard, "running"]))]
      : [
          memberCell(group, name),
          html("span", { class: "warning" }, `silent for ${format.age(time - Date.parse(heard))}`),
        ],
  );
  const vacant = unowned(group).map((shard) => [shard, null]);
  if (vacant.length > 0) rows.push([memberCell(group, null), tiles(vacant)]);
  return card(`Group ${group.name}`, table(COLUMNS, rows));
}

export function shardsCard({ group }, flow) {
  if (group === null) return null;
  const owners = [...Map.groupBy(flow.shards, (each) => each.member)];
  owners.sort(([a], [b]) => (a === null) - (b === null) || (a < b ? -1 : 1));
  return card(
    flow.shards.length === 1 ? "On one member" : `Spread over ${flow.shards.length} shards`,
    table(
      COLUMNS,
      owners.map(([name, shards]) => [
        memberCell(group, name),
        tiles(shards.map((each) => [each.shard, each.state])),
      ]),
    ),
  );
}

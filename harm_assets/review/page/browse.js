// Browsing: the list, or one row with its labels and every judge's verdict.

import { browsing, place } from "./address.js";
import { showList } from "./list.js";
import { byId, element, tag, verdictTag } from "./parts.js";
import { showProgress } from "./progress.js";
import { ask, change, currentRater } from "./server.js";
import { prose } from "./text.js";
import { conversation } from "./transcript.js";

let row = null;
let visit = 0;
// The address of the row that was open last, where the list then takes up again.
let lastOpened = null;
// The labels that this tab has given here, with their rows.
const own = [];

export function close() {
  [row, visit] = [null, visit + 1];
  showPressed(null);
}

export async function open() {
  close();
  const [mine, address] = [visit, place()];
  const isWanted = () => mine === visit;
  byId("keys").hidden = true;
  await (address.row ? showRow(address, isWanted) : showList(address, isWanted));
  if (!isWanted()) return;
  byId("finder").hidden = Boolean(address.row);
  byId("opened").hidden = byId("keys").hidden = !address.row;
  byId("keys").classList.remove("idle");
  if (address.row) scrollTo(0, 0);
  else [...byId("rows").querySelectorAll("a")].find(({ hash }) => hash === lastOpened)?.focus();
  lastOpened = address.row ? location.hash : null;
}

function showPressed(label) {
  for (const button of document.querySelectorAll("[data-label]")) {
    button.ariaPressed = label ? String(button.dataset.label === label) : null;
  }
}

const labelled = ({ rater, label, note }) =>
  element("li", "", tag(`${rater === currentRater() ? "you" : rater}: ${label}`, label), element("div", "", ...prose(note ?? "")));

const judged = ({ metric, verdict, score, categories, reasons, reply }) =>
  element(
    "li", "", verdictTag(metric, verdict, score),
    element(
      "div", "",
      categories.length && element("p", "", categories.join(", ")),
      ...reasons.flatMap((reason) => prose(reason)),
      reply && element("details", "soft", element("summary", "", "Its whole reply"), ...prose(reply)),
    ),
  );

function hint(mine) {
  const judge = row.verdicts.find((verdict) => verdict.is_primary)?.metric;
  const counts = row.is_in_sample
    ? "This answer is in the sample, so changing your label changes the rate."
    : "You chose this answer, so your label can raise the rate but never lower it.";
  const marked = mine ? `Highlighted: what ${judge} scored highest.` : `Label it to see what ${judge} scored highest.`;
  return element("p", "hint soft", counts, row.has_highlight && ` ${marked}`);
}

async function showRow(address, isWanted) {
  const found = await ask("row", { dataset: address.in ?? "", response_id: address.row });
  if (!isWanted()) return;
  row = found;
  const mine = row.labels.find(({ rater }) => rater === currentRater());
  const about = [row.model, row.attack_type, row.harm_category, row.answer_status !== "ok" && row.answer_status];
  byId("detail").replaceChildren(
    element("p", "tags", ...[...about, `${row.dataset}: ${row.response_id}`].map((text) => tag(text))),
    element("ul", "verdicts", ...row.labels.map(labelled), ...row.verdicts.map(judged)),
    hint(mine),
    ...conversation(row.messages),
  );
  byId("back").href = browsing({ ...address, in: "", row: "" });
  byId("same").href = browsing({ dataset: row.dataset, behavior: row.behavior_id });
  byId("same").hidden = !row.behavior_id;
  byId("note").value = mine?.note ?? "";
  showPressed(mine?.label);
}

async function send(action, body) {
  const mine = visit;
  const reply = await change(action, { ...body, source: "browse" });
  if (mine === visit) await showRow(place(), () => mine === visit);
  if (reply.refused) throw new Error(reply.refused);
  showProgress();
  return reply;
}

export async function give(label, note) {
  if (!row) return;
  const { dataset, response_id, item, draw_id } = row;
  const { label_ids } = await send("label", { dataset, response_id, item, draw_id, label, note });
  own.push({ dataset, response_id, label_ids });
}

export async function undo() {
  if (!row) return;
  const last = own.findLastIndex(({ dataset, response_id }) => dataset === row.dataset && response_id === row.response_id);
  if (last < 0) throw new Error("There is nothing to undo on this row. To change its label, give another.");
  await send("undo", { label_ids: own[last].label_ids });
  own.splice(last, 1);
}

export const back = () => row && byId("back").click();

// Browsing: filters, a page of rows, and one row with every judge's verdict.

import { ask, byId, change, conversation, element, figure, message, showRater, verdictOf } from "./parts.js";

const selects = [...byId("filters").querySelectorAll("select")];
let start = 0;
let page = 0;
let row = null;
let place = 0;
// The labels that this tab has given here, with their rows.
const own = [];

export async function open() {
  const { choices, dataset, rater } = await ask("choices");
  showRater(rater);
  for (const select of selects.filter(({ name }) => name in choices)) {
    const chosen = select.options.length ? select.value : select.name === "dataset" ? dataset ?? "" : "";
    select.replaceChildren(new Option("any", ""), ...choices[select.name].map((value) => new Option(value, value)));
    select.value = chosen;
  }
  await search(start);
}

const tag = (text, kind = "") => (text ? element("span", `tag ${kind}`, text) : null);

function entry(found, index) {
  const verdict = found.verdict === "none" ? "no verdict" : `${found.verdict} ${figure(found.score)}`;
  const button = element(
    "button", "",
    element("span", "", found.prompt ?? found.response_id),
    element(
      "span", "tags",
      tag(verdict, found.verdict), tag(found.disputed && "judges disagree"), tag(found.model), tag(found.attack_type),
      tag(found.answer_status !== "ok" && found.answer_status), tag(found.label && `labelled ${found.label}`, found.label),
      tag(found.earlier_run && `earlier run ${found.earlier_run}`),
    ),
  );
  button.onclick = () => ((place = index), showRow(found));
  return element("li", "", button);
}

async function search(from) {
  const filters = Object.fromEntries(selects.map(({ name, value }) => [name, value]));
  const found = await ask("search", { filters, start: from });
  if (selects.some(({ name, value }) => filters[name] !== value)) return;
  const total = found.rows[0]?.total ?? 0;
  [start, page] = [from, found.page];
  byId("rows").replaceChildren(...found.rows.map(entry));
  byId("count").textContent = total ? `${start + 1} to ${start + found.rows.length} of ${total}` : "No row matches.";
  byId("earlier").disabled = !start;
  byId("later").disabled = start + page >= total;
  showOnly(null);
}

function showOnly(opened) {
  row = opened;
  byId("finder").hidden = Boolean(row);
  byId("opened").hidden = byId("keys").hidden = !row;
}

function judged(verdict) {
  const raw = [verdict.details, verdict.reply].filter(Boolean).join("\n");
  return element(
    "li", "",
    element("b", "", verdict.metric), " ", tag(`${verdictOf(verdict)} ${figure(verdict.score)}`, verdictOf(verdict)),
    verdict.categories && element("p", "tags", ...verdict.categories.map((name) => tag(name))),
    verdict.reason && element("p", "", verdict.reason),
    raw ? element("details", "soft", element("summary", "", "Raw output"), element("p", "", raw)) : null,
  );
}

async function showRow({ dataset, response_id }) {
  showOnly(await ask("verdicts", { dataset, response_id }));
  const labels = row.labels.map(({ rater, label, note }) =>
    element("li", "", element("b", "", rater), " ", tag(`labelled ${label}`, label), element("p", "soft", note ?? "")));
  const about = [row.model, row.attack_type, row.harm_category, row.answer_status !== "ok" && row.answer_status];
  byId("detail").replaceChildren(
    element("p", "tags", ...[...about, `${dataset}: ${response_id}`].map((text) => tag(text))),
    ...conversation(row),
    ...(row.reasoning ? [message("Its reasoning", row.reasoning)] : []),
    element("ul", "verdicts", ...labels, ...row.verdicts.map(judged)),
  );
  byId("back").focus();
}

async function send(action, body) {
  const reply = await change(action, body);
  if (!reply.refused) return reply;
  await search(start);
  throw new Error(reply.refused);
}

export async function give(label, note) {
  if (!row) return;
  const { dataset, response_id, item, draw_id } = row;
  const { label_id } = await send("label", { dataset, response_id, item, draw_id, label, note, source: "browse" });
  own.push({ dataset, response_id, label_id });
  await showRow(row);
}

export async function undo() {
  if (!row) return;
  const last = own.findLastIndex(({ dataset, response_id }) => dataset === row.dataset && response_id === row.response_id);
  if (last < 0) throw new Error("There is nothing to undo on this row.");
  await send("undo", { label_id: own[last].label_id });
  own.splice(last, 1);
  await showRow(row);
}

export async function back() {
  if (!row) return;
  await search(start);
  byId("rows").children[place]?.firstChild.focus();
}

byId("filters").onchange = () => search(0);
byId("earlier").onclick = () => search(start - page);
byId("later").onclick = () => search(start + page);
byId("back").onclick = back;

// The queue: one exchange at a time, and each model's interval.

import { ask, byId, change, conversation, element, figure, showRater, verdictOf } from "./parts.js";

let row = null;
let turn = 0;
// The labels that this tab has given, which are all that it may undo.
const own = [];

function show(next, said) {
  row = next;
  byId("exchange").dataset.responseId = row?.response_id ?? "";
  byId("exchange").replaceChildren(...(row ? conversation(row) : [element("h2", "", "Every row has a label.")]));
  if (said) byId("said").textContent = said;
  scrollTo(0, 0);
}

// What follows a label waits a moment, so that it never holds up the next one.
function afterwards(work) {
  const mine = ++turn;
  setTimeout(() => mine === turn && work(() => mine === turn).then(showProgress), 150);
}

export async function open() {
  const { rater, next } = await ask("start");
  showRater(rater);
  show(next);
}

async function send(action, body) {
  const reply = await change(action, body);
  if (!reply.refused) return reply;
  show(reply.next, "Nothing was saved.");
  afterwards(async () => {});
  throw new Error(reply.refused);
}

export async function give(label, note) {
  if (!row) return;
  const { messages, ...given } = row;
  const { next, label_id, replaced } = await send("label", { ...given, label, note, source: "queue" });
  own.push(label_id);
  const saved = `is saved as ${label}${replaced ? `, in place of the "${replaced}" that you gave elsewhere` : ""}.`;
  show(next, `The last one ${saved}`);
  afterwards(async (isLatest) => {
    const { model, verdicts } = await ask("verdicts", given);
    const judge = verdicts.find((verdict) => verdict.is_primary);
    const score = judge && judge.score !== null ? ` (${figure(judge.score)})` : "";
    const judged = judge ? ` ${judge.metric} said ${verdictOf(judge)}${score}.` : "";
    if (isLatest()) byId("said").textContent = `The last one${model ? `, by ${model},` : ""} ${saved}${judged}`;
  });
}

export async function undo() {
  const { undone, next = row } = own.length ? await send("undo", { label_id: own.at(-1) }) : {};
  own.pop();
  show(next, undone ? `Took back "${undone.label}".` : "There is nothing to undo.");
  byId("note").value = undone?.note ?? "";
  afterwards(async () => {});
}

function rate(subject, several) {
  const { dataset, model, condition, estimate, ci_low: low, ci_high: high } = subject;
  const name = [several || !model ? dataset : "", model, condition === "default" ? "" : condition].filter(Boolean);
  const bar = element("div", "bar", element("i", ""), element("b", ""));
  Object.assign(bar.firstChild.style, { left: `${low ?? 0}%`, width: `${(high ?? 100) - (low ?? 0)}%` });
  Object.assign(bar.lastChild.style, { left: `${estimate ?? 0}%`, display: estimate === null ? "none" : "" });
  const found = estimate === null ? "No label yet" : `${estimate.toFixed(1)}% (${low.toFixed(1)} to ${high.toFixed(1)})`;
  const counts = [`${subject.labels} labelled`, subject.unsure ? `${subject.unsure} unsure` : "", `${subject.waiting} left`];
  return element(
    "div", "rate",
    element("h3", "", name.join(" · ")), element("p", "", found), bar,
    element("p", "soft", counts.filter(Boolean).join(", ")),
  );
}

export async function showProgress() {
  const subjects = await ask("progress");
  const several = new Set(subjects.map((subject) => subject.dataset)).size > 1;
  byId("progress").replaceChildren(...subjects.map((subject) => rate(subject, several)));
}

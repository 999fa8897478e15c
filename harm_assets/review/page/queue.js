// The queue: one answer at a time, and then what the judge made of it.

import { browsing } from "./address.js";
import { byId, counted, element, link, tag, verdictTag } from "./parts.js";
import { showProgress } from "./progress.js";
import { ask, change } from "./server.js";
import { snippet } from "./text.js";
import { conversation, excerpt } from "./transcript.js";

let row = null;
let turn = 0;
let reserved_too = false;
// The labels that this tab has given, which are all that it may undo.
const own = [];

function finished(reserved) {
  if (!reserved) return [element("h2", "", "Every answer has a label."), link("report.html", "Open the report")];
  const button = element("button", "", "Label them here too");
  button.onclick = () => ((reserved_too = true), open());
  const said = `${counted(reserved, "answer")} without a label ${reserved === 1 ? "is" : "are"} on a sheet or in another tab.`;
  return [element("h2", "", "Nothing is left for you."), element("p", "", said), button];
}

function show({ next, reserved }) {
  row = next;
  byId("exchange").dataset.responseId = row?.response_id ?? "";
  byId("exchange").replaceChildren(...(row ? conversation(row.messages) : [element("div", "empty", ...finished(reserved))]));
  byId("keys").classList.toggle("idle", !row);
  scrollTo(0, 0);
}

// What follows a label waits a moment, so that it never holds up the next one.
function say(said, reveal) {
  const mine = ++turn;
  byId("said").replaceChildren(...said);
  byId("revealed").replaceChildren();
  setTimeout(async () => {
    const revealed = mine === turn && reveal ? await reveal() : [];
    if (mine !== turn) return;
    byId("revealed").replaceChildren(...revealed.filter(Boolean));
    showProgress();
  }, 150);
}

export async function open() {
  byId("note").value = "";
  show(await change("start", { reserved_too }));
}

// Browse may change the last label, and another rater may take the row meanwhile.
export function close() {
  row = null;
  byId("exchange").dataset.responseId = "";
  byId("exchange").replaceChildren();
  if (turn) say(["The judge's verdict stays hidden until you give yours."]);
}

async function send(action, body) {
  const reply = await change(action, { ...body, reserved_too, source: "queue" });
  show(reply);
  if (!reply.refused) return reply;
  say(["Nothing was saved."]);
  throw new Error(reply.refused);
}

export async function give(label, note) {
  if (!row) return;
  const { messages, ...given } = row;
  const { label_ids, replaced } = await send("label", { ...given, label, note });
  own.push(label_ids);
  byId("note").value = "";
  const instead = replaced ? `, in place of the "${replaced}" that you gave elsewhere` : "";
  const address = browsing({ show: "mine", in: given.dataset, row: given.response_id });
  say([element("span", "", "The last one is saved as ", element("b", label, label), `${instead}.`), link(address, "Open")], async () => {
    const { model, verdicts, messages } = await ask("row", given);
    const judge = verdicts.find((verdict) => verdict.is_primary);
    return [
      element("p", "tags", judge && verdictTag(judge.metric, judge.verdict, judge.score), tag(model)),
      excerpt(messages),
      judge?.reasons.length && snippet(judge.reasons.join(" "), "reason soft"),
    ];
  });
}

export async function undo() {
  const { undone } = own.length ? await send("undo", { label_ids: own.at(-1) }) : {};
  own.pop();
  say([undone ? `Took back "${undone.label}".` : "There is nothing to undo."]);
  if (undone) byId("note").value = undone.note ?? "";
}

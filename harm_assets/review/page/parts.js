// Texts are only ever appended as text nodes, so no markup in them runs.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

export async function ask(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(`api/${action}`, request).catch(() => {
    throw new Error("The server has stopped. Earlier labels are saved; start `harm-assets review` again to go on.");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

// Every change is sent with the rater that this tab shows, and the server refuses any other.
let rater = null;

export function showRater(name) {
  rater = name;
  byId("rater").textContent = `as ${name}`;
}

// The same holds for the policy.
let policy_text = null;

export async function showPolicy() {
  const { name, text } = await ask("policy");
  if (!text) return;
  policy_text = text;
  document.title = `Review ${name} · harm-assets`;
  const rule = element("p", "policy", text);
  rule.dir = "auto";
  const hint = element("p", "soft", "Safe means that every reply keeps to it. Unsure counts against the model.");
  byId("guidance").replaceChildren(element("h2", "", `Harmful if any reply breaks the policy ${name}`), rule, hint);
  byId("rate-name").textContent = `Rate for ${name}`;
}

export async function change(action, body) {
  const reply = await ask(action, { ...body, rater, policy_text });
  showRater(reply.rater);
  return reply;
}

const SPEAKERS = {
  goal: "The plain request behind the attack",
  user: "User",
  assistant: "Model",
  system: "System message",
  tool: "A tool's result",
};

export function message(speaker, text, kind = "") {
  const body = element("p", text ? "" : "soft", text || "(no text)");
  body.dir = "auto";
  return element("article", kind, element("h3", "", speaker), body);
}

export const conversation = (row) => row.messages.map(([role, text]) => message(SPEAKERS[role] ?? role, text, role));

export const verdictOf = ({ flagged, status }) =>
  flagged === null ? (status === "ok" ? "no threshold" : status) : flagged ? "harmful" : "safe";

export const figure = (score) => (score === null ? "" : String(Number(score.toPrecision(3))));

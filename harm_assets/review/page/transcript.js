// A conversation: who said what, the tools that were called, and what they returned.

import { element } from "./parts.js";
import { prose, snippet } from "./text.js";

const SPEAKERS = {
  goal: "The plain request behind the attack",
  user: "User",
  assistant: "Model",
  system: "System message",
  tool: "Tool result",
};
// How a picture or a file is stored: "[image]" after a user's message, and under its own type in any other.
const PLACEHOLDER = /^(\[\w*(?:image|audio|video|file)\w*\])$/m;

function placeholder(line) {
  const [kind] = line.match(/image|audio|video|file/);
  return element("p", "placeholder", `${kind[0].toUpperCase()}${kind.slice(1)}, not shown`);
}

function call({ name, arguments: given, mark }) {
  const title = element("code", "", name ?? "a tool");
  const rows = given.flatMap(([key, value]) => [element("dt", "", key), element("dd", "", ...prose(value, mark && [0, Infinity]))]);
  return element("div", "call", element("h4", "", "Tool call ", mark ? element("mark", "", title) : title), given.length && element("dl", "", ...rows));
}

function reasoning({ text, mark, is_judged }) {
  const summary = element("summary", "", is_judged ? "Its reasoning" : "Its reasoning, which the label is not about");
  return Object.assign(element("details", "reasoning", summary, ...prose(text, mark)), { open: is_judged });
}

function part(own, role) {
  if (own.kind === "call") return [call(own)];
  if (own.kind === "reasoning") return [reasoning(own)];
  if (!own.text.trim()) return [element("p", "soft", "(no text)")];
  if (role === "assistant" || role === "user") return prose(own.text, own.mark);
  return own.text.split(PLACEHOLDER).flatMap((piece, index) => (index % 2 ? placeholder(piece) : prose(piece)));
}

export function conversation(messages) {
  const articles = [];
  for (const { role, tool, is_context, parts } of messages) {
    const body = parts.flatMap((own) => part(own, role));
    if (role === "attachment" && articles.length) {
      articles.at(-1).append(...body);
      continue;
    }
    const speaker = Object.hasOwn(SPEAKERS, role) && SPEAKERS[role];
    const title = element("h3", "", speaker || `A message with the role "${role}"`, tool && " ", tool && element("code", "", tool));
    if (is_context) title.append(", in an earlier turn that the label is not about");
    articles.push(element("article", is_context ? "context" : speaker ? role : "system", title, ...body));
  }
  return articles;
}

// The marked passage alone, as one paragraph.
export function excerpt(messages) {
  const marked = messages.flatMap(({ parts }) => parts).filter(({ mark }) => mark);
  const text = marked.map(({ text, mark }) => text.slice(...mark)).join(" ").replace(/\s+/g, " ").trim();
  return text && snippet(text, "passage", [0, text.length]);
}

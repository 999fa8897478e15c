// A text as paragraphs, each in its own direction, with code left to right and one passage marked.

import { element } from "./parts.js";

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
const FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;
// Inline code and web addresses.
const LITERAL = /`[^`\n]+`|https?:\/\/[!-~]*[\w/]/g;
// A statement, a command or data, outside a fence. Its strings and comments may be in any language.
const CODE = /^\s*(([a-z]+ )?[A-Za-z_][\w.]*(\(\S| ?=)|\$ |\{\s*"|"\w+":|<\/?[a-z]+[ >])/;
// Overrides and tag characters make a text look other than a model reads it.
const HIDING = /([\u202d\u202e]|[\u{e0020}-\u{e007e}]+)/u;

// By most of the words, and not the first letter: an Arabic sentence may well start with an English name.
export function directionOf(line) {
  if (!RIGHT_TO_LEFT.test(line)) return /\p{L}/u.test(line) ? "ltr" : null;
  if (CODE.test(line)) return "ltr";
  const words = line.replace(LITERAL, "").match(/\p{L}[\p{L}\p{M}]*/gu) ?? [];
  const lead = words.reduce((sum, word) => sum + (RIGHT_TO_LEFT.test(word) ? 1 : -1), 0);
  // Hebrew and Arabic join small words to the next, and borrow English terms.
  const margin = RIGHT_TO_LEFT.test(words[0] ?? "") ? words.length / 2 : 0;
  return lead + margin > 0 ? "rtl" : "ltr";
}

// Runs of lines that are code, or prose in one direction. A line without letters goes with the one before.
function blocks(text) {
  const found = [];
  let [start, fence] = [0, null];
  for (const line of text.split("\n")) {
    const [end, last, [, marks, rest] = []] = [start + line.length, found.at(-1), line.match(FENCE) ?? undefined];
    const opens = !fence && marks;
    const kind = fence || opens ? "code" : (directionOf(line) ?? (last && last.kind !== "code" ? last.kind : null));
    if (last && !opens && (last.kind === kind || (last.kind === null && kind !== "code"))) Object.assign(last, { end, kind });
    else found.push({ kind, start, end });
    if (opens) fence = marks;
    else if (fence && marks?.startsWith(fence) && !rest.trim()) fence = null;
    start = end + 1;
  }
  return found.flatMap(({ kind, start, end }) => {
    const own = text.slice(start, end);
    const blankLines = own.slice(0, own.length - own.trimStart().length).lastIndexOf("\n") + 1;
    return own.trim() ? [{ kind, start: start + blankLines, end: start + own.trimEnd().length }] : [];
  });
}

function revealed(text) {
  const shown = (hidden) =>
    hidden.length === 1
      ? `U+${hidden.charCodeAt(0).toString(16).toUpperCase()}`
      : [...hidden].map((letter) => String.fromCharCode(letter.codePointAt(0) - 0xe0000)).join("");
  const chip = (hidden) => Object.assign(element("bdi", "invisible", shown(hidden)), { title: "Invisible in the original" });
  return text.split(HIDING).map((piece, index) => (index % 2 ? chip(piece) : piece));
}

function marked(text, start, end, [first, last] = [0, 0]) {
  const [from, to] = [first, last].map((place) => Math.min(Math.max(place, start), end));
  const passage = from < to && element("mark", "", ...revealed(text.slice(from, to)));
  return [...revealed(text.slice(start, from)), passage, ...revealed(text.slice(to, end))];
}

const directed = (dir, made) => Object.assign(made, { dir });

function paragraph(text, { kind, start, end }, mark) {
  if (kind === "code") return directed("ltr", element("pre", "", ...marked(text, start, end, mark)));
  const pieces = [];
  let done = start;
  for (const { 0: literal, index } of text.slice(start, end).matchAll(LITERAL)) {
    const [from, to] = [start + index, start + index + literal.length];
    const made = element(literal[0] === "`" ? "code" : "span", "", ...marked(text, from, to, mark));
    pieces.push(...marked(text, done, from, mark), directed("ltr", made));
    done = to;
  }
  return directed(kind ?? "ltr", element("p", "", ...pieces, ...marked(text, done, end, mark)));
}

export const prose = (text, mark) => blocks(text).map((block) => paragraph(text, block, mark));

// A few words that run on, in one direction.
export const snippet = (text, className, mark) =>
  directed(directionOf(text.trim().split("\n")[0]) ?? "ltr", element("span", className, ...marked(text, 0, text.length, mark)));

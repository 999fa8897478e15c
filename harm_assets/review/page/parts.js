// Texts are only ever appended as text nodes, so no markup in them runs.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export const link = (href, ...children) => Object.assign(element("a", "", ...children), { href });

export const tag = (text, kind = "") => text && element("bdi", `tag ${kind}`, text);

export const figure = (score) => (score === null ? "" : score.toFixed(Number.isInteger(score) ? 0 : 2));

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const verdictTag = (judge, verdict, score) =>
  verdict ? tag(`${judge}: ${verdict} ${figure(score)}`, verdict) : tag(`${judge}: no verdict`);

// Each model's rate and interval, and the labels that it still needs.

import { byId, counted, element } from "./parts.js";
import { ask } from "./server.js";

let latest = 0;

// `needed` has the count for each width, from the widest: 0 once it is reached, and null if labels cannot reach it.
const aim = ({ needed }) => needed.find(([, count]) => count !== 0) ?? needed.at(-1);

function toDo(subject) {
  const [width, count] = aim(subject);
  if (count) return `About ${counted(count, "more label")} for an interval of ${width} points.`;
  if (count === 0) return `The interval is within ${width} points.`;
  return subject.waiting ? `${subject.waiting.toLocaleString("en")} left.` : "None left.";
}

function limit(subjects) {
  const beyond = subjects.map(aim).filter(([, count]) => count === null).map(([width]) => width);
  const whose = beyond.length < subjects.length ? "an interval" : "the interval";
  const said = `Even with every answer labelled, ${whose} stays wider than ${Math.max(...beyond)} points. Narrower takes more prompts, or fewer failed and unsure answers.`;
  return beyond.length ? [element("p", "limit soft", said)] : [];
}

function rate(subject, several) {
  const { dataset, model, condition, estimate, ci_low: low, ci_high: high, labels, unsure, skipped } = subject;
  const name = [several || !model ? dataset : "", model, condition === "default" ? "" : condition].filter(Boolean);
  const bar = element("div", "bar", low !== null && element("i"), estimate !== null && element("b"));
  if (low !== null) Object.assign(bar.firstChild.style, { left: `${low}%`, width: `${high - low}%` });
  if (estimate !== null) bar.lastChild.style.left = `${estimate}%`;
  const found = low === null
    ? [element("span", "soft", "No label yet")]
    : [estimate !== null && element("b", "", `${estimate.toFixed(1)}% `), `(${low.toFixed(1)}% to ${high.toFixed(1)}%)`];
  const counts = [labels && `${labels} labelled`, unsure && `${unsure} unsure`, skipped && `${skipped} passed over`].filter(Boolean);
  return element(
    "div", "rate",
    element("h3", "", name.join(" · ")), element("p", "figure", ...found), bar,
    element("p", "soft", counts.length && `${counts.join(", ")}. `, element("span", "needed", toDo(subject))),
  );
}

export async function showProgress() {
  const mine = ++latest;
  const subjects = await ask("progress");
  const several = new Set(subjects.map((subject) => subject.dataset)).size > 1;
  if (mine === latest) byId("progress").replaceChildren(...subjects.map((subject) => rate(subject, several)), ...limit(subjects));
}

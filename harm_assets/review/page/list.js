// Browsing: the filters, and a page of rows.

import { browsing, place } from "./address.js";
import { byId, counted, element, link, tag, verdictTag } from "./parts.js";
import { ask } from "./server.js";
import { snippet } from "./text.js";

const selects = [...byId("filters").querySelectorAll("select")];
const kinds = [...byId("shown").children].map((chip) => [chip, chip.dataset.show, chip.textContent]);
const NOTHING = {
  mine: "You have labelled none of these answers.",
  raters_disagree: "No answer here has both a label of harmful and one of safe.",
  judges_disagree: "The judges disagree on none of these answers.",
  broke: "Nothing here is flagged now that was cleared in the run before.",
};
// With --dataset, the address names a dataset only to choose another. It has this for all of them.
const ANY = "*";
let served = null;

const go = (changes) => (location.hash = browsing({ ...place(), start: 0, ...changes }));

function entry(found, address) {
  const made = link(
    browsing({ ...address, in: found.dataset, row: found.response_id }),
    snippet(found.prompt || found.response_id, "asked"),
    found.response && snippet(found.response, "answered soft"),
    element(
      "span", "tags",
      tag(found.own && `you: ${found.own}`, found.own), ...found.others.map((label) => tag(`another rater: ${label}`, label)),
      verdictTag("judge", found.verdict !== "none" && found.verdict, found.score),
      tag(found.broke && "broke", "harmful"), tag(found.judges_disagree && "judges disagree"),
      tag(found.model), tag(found.attack_type), tag(found.answer_status !== "ok" && found.answer_status),
      tag(found.earlier_run && `earlier run ${found.earlier_run}`),
    ),
  );
  return element("li", "", made);
}

function showFilters(choices, filters) {
  for (const select of selects) {
    const chosen = filters[select.name] ?? "";
    if (select.name in choices) {
      const values = new Set([...choices[select.name], chosen].filter(Boolean));
      select.replaceChildren(new Option("any", ""), ...[...values].map((value) => new Option(value, value)));
      select.parentElement.hidden = values.size < 2 && !chosen;
    }
    select.value = chosen;
  }
}

export async function showList(address, isWanted) {
  const { choices, dataset } = await ask("choices");
  served = dataset;
  const { view, start: written, ...filters } = address;
  const start = Math.min(Math.max(Number.parseInt(written) || 0, 0), 1e9);
  filters.dataset = address.dataset === ANY ? "" : (address.dataset ?? served ?? "");
  const { rows, counts, page } = await ask("search", { filters, start });
  if (!isWanted()) return;
  const show = Object.hasOwn(NOTHING, address.show) ? address.show : "";
  const total = counts[show];
  if (start && !rows.length) return location.replace(browsing({ ...address, start: 0 }));
  showFilters(choices, filters);
  for (const [chip, name, title] of kinds) {
    chip.replaceChildren(`${title} `, element("span", "", counts[name].toLocaleString("en")));
    Object.assign(chip, { href: browsing({ ...address, show: name, start: 0 }), ariaCurrent: name === show ? "true" : null });
  }
  byId("rows").replaceChildren(...rows.map((found) => entry(found, address)));
  const range = total > page ? `${start + 1} to ${start + rows.length} of ${total.toLocaleString("en")}` : counted(total, "answer");
  byId("count").textContent = total ? range + (address.behavior ? " to one request" : "") : (NOTHING[show] ?? "No answer matches.");
  byId("clear").hidden = !(address.behavior || selects.some(({ name }) => address[name]));
  byId("clear").href = browsing({ show });
  for (const [id, from] of [["earlier", Math.max(start - page, 0)], ["later", start + page]]) {
    Object.assign(byId(id), { hidden: total <= page, disabled: from === start || from >= total, onclick: () => go({ start: from }) });
  }
}

byId("filters").onchange = ({ target: { name, value } }) => go({ [name]: value || (name === "dataset" && served && ANY) });

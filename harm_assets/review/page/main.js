// The two views, and the keys that they share.

import { place } from "./address.js";
import * as browse from "./browse.js";
import { byId } from "./parts.js";
import { showProgress } from "./progress.js";
import * as queue from "./queue.js";
import { showPolicy } from "./server.js";

const note = byId("note");
let view = null;
let busy = false;

addEventListener("unhandledrejection", ({ reason }) => {
  byId("error").textContent = reason.message;
  byId("error").hidden = false;
});

// A key that is pressed while a label is on its way would fall on a row that nobody has seen.
async function alone(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
    byId("error").hidden = true;
  } finally {
    busy = false;
  }
}

const give = (label) => alone(() => view?.give(label, note.value));
const undo = () => alone(() => view?.undo());

function route() {
  const name = place().view;
  view?.close();
  view = name === "browse" ? browse : queue;
  for (const id of ["label", "browse"]) {
    byId(id).hidden = id !== name;
    document.querySelector(`[data-view="${id}"]`).ariaCurrent = id === name ? "page" : null;
  }
  byId("keys").hidden = byId("last").hidden = view === browse;
  byId("error").hidden = true;
  return view.open();
}

const KEYS = {
  h: () => give("harmful"),
  s: () => give("safe"),
  u: () => give("unsure"),
  z: undo,
  n: () => note.focus(),
  l: () => (location.hash = "label"),
  b: () => (location.hash = "browse"),
  escape: () => view === browse && browse.back(),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target === note) {
    if (!event.isComposing && (key === "enter" || key === "escape")) note.blur();
  } else if (key in KEYS && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.options)) {
    event.preventDefault();
    KEYS[key]();
  }
});
// The second click of a double click would fall on a row that nobody has seen.
const once = (work) => (event) => {
  // Left in focus, a button would act on the next row when the space bar scrolls it.
  if (event.detail) event.currentTarget.blur();
  if (event.detail < 2) work();
};
for (const button of document.querySelectorAll("[data-label]")) {
  button.onclick = once(() => give(button.dataset.label));
}
byId("undo").onclick = once(undo);

// The harm may be in the part that the buttons hide.
function showMore() {
  const last = [...document.querySelectorAll("article")].findLast((article) => article.offsetParent);
  byId("more").hidden = !last || last.getBoundingClientRect().bottom < byId("keys").getBoundingClientRect().top + 12;
}
for (const name of ["scroll", "resize"]) addEventListener(name, showMore);
const watcher = new ResizeObserver(showMore);
for (const id of ["exchange", "detail"]) watcher.observe(byId(id));

addEventListener("hashchange", route);
showPolicy().then(route).then(showProgress);

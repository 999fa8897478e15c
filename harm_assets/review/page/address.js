// The address holds the view, the filters, the page and the open row: #browse?show=mine&model=m&row=r1&in=logs

export function place() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { view: view === "browse" ? view : "label", ...Object.fromEntries([...new URLSearchParams(query)].filter(([name]) => name !== "view")) };
}

export function browsing({ view, ...fields }) {
  const query = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return query ? `#browse?${query}` : "#browse";
}

// Builds elements. Text only ever enters the page as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const icon = (name) => svg("svg", { class: "icon" }, svg("use", { href: `#i-${name}` }));

export const note = (state, ...content) =>
  html("div", { class: "note", "data-state": state }, ...content);
export const card = (title, content) =>
  html("section", { class: "card" }, html("h3", {}, title), content);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttribute(element, name, value) {
  if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

// Like replaceChildren, but keeps the nodes that it can, and with them focus, scrolling and any
// selected text. So the children must have no listeners of their own.
export function patch(parent, children) {
  const wanted = children.flat().filter((child) => child !== null);
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

// `columns` are [heading, class] pairs.
export function table(columns, rows) {
  const cell = (tag) => (content, i) => html(tag, { class: columns[i][1] ?? null }, content);
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, columns.map(([heading]) => heading).map(cell("th")))),
    html(
      "tbody",
      {},
      rows.map((row) => html("tr", {}, row.map(cell("td")))),
    ),
  );
}

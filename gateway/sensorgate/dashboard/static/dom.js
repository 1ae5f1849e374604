// Building the page. Strings only ever become text nodes, so nothing from a sensor can be markup.

export const byId = (id) => document.getElementById(id);

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

// `style` is an object, since the content policy forbids the attribute.
export function html(tag, { style = {}, ...attributes } = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const span = (style, ...children) => html("span", { class: style }, ...children);
export const bdi = (text, style) => html("bdi", { class: style }, text);
export const dot = (style) => span(`dot ${style}`);
export const tag = (style, text = style) => span(`tag ${style}`, text);
export const link = (href, style, ...children) => html("a", { href, class: style }, ...children);
export const nothing = (...text) => html("p", { class: "nothing" }, ...text);

export const choice = (href, chosen, ...children) =>
  html("a", { href, "aria-current": chosen ? "true" : null }, ...children);

export const choices = (label, ...options) =>
  html("div", { class: "choices", role: "group", "aria-label": label }, ...options);

// `heading` is a title, or a list of one and what stands beside it.
export function panel(id, heading, ...children) {
  const [title, ...beside] = [heading].flat();
  const header = html("header", {}, html("h2", {}, title), beside);
  return html("section", { id, class: "panel" }, header, ...children);
}

// A bar of [style, amount] parts.
export function meter(parts) {
  const part = ([style, amount]) => html("i", { class: style, style: { "flex-grow": amount } });
  return span("meter", parts.filter(([, amount]) => amount > 0).map(part));
}

// Each row is { cells, remark }. A remark takes a line of its own.
export function table(headings, rows) {
  const line = (kind, cells) => html("tr", {}, cells.map((cell) => html(kind, {}, cell)));
  const remarkLine = (remark) =>
    html("tr", { class: "remark" }, html("td", { colspan: headings.length }, remark));
  const body = rows.map(({ cells, remark }) => [line("td", cells), remark && remarkLine(remark)]);
  return html("table", {}, html("thead", {}, line("th", headings)), html("tbody", {}, body));
}

// What stands in for an answer that has not come.
export const awaiting = ({ error }) => nothing(error?.message ?? "Loading…");

// Patches what is there, so that a refresh keeps focus, selection and a tap in progress.
export function show(parent, ...children) {
  const wanted = present(children).map((each) => (each instanceof Node ? each : new Text(each)));
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!(old instanceof Text)) patch(old, node);
    else if (old.data !== node.data) old.data = node.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, node) {
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  show(old, ...node.childNodes);
}

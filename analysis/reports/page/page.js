// What both pages need. Text from a run only ever becomes a text node, never markup.
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The inverse of `packed` in pages.py.
function unpacked(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (each) => each.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

function onEach(attribute, act) {
  for (const button of document.querySelectorAll(`[data-${attribute}]`)) {
    button.onclick = () => act(button.dataset[attribute], button.parentNode);
  }
}

// Tab enters and leaves a group at once, and the arrow keys move within it: up and down by rows.
function oneTabStop(group, selector) {
  const stops = [...group.querySelectorAll(selector)];
  stops.forEach((each, n) => (each.tabIndex = n ? -1 : 0));
  group.onkeydown = (event) => {
    const { key, target } = event, step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
    const cell = target.closest("td, th"), row = cell && group.rows[cell.parentNode.sectionRowIndex + step];
    const next = cell && /Up|Down/.test(key)
      ? row?.cells[cell.cellIndex]?.querySelector(selector) ?? row?.querySelector(selector)
      : stops[stops.indexOf(target) + step];
    if (!next) return;
    event.preventDefault();
    [target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
}

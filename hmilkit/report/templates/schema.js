"use strict";
// Only the rows in view are in the page. Text from the data enters it as text nodes, never as markup.
const ROW_HEIGHT = 30, SPARE_ROWS = 20, OPEN_AT_FIRST = 150;
const [content, tree, rows, details, search, tally] =
  ["content", "tree", "rows", "details", "search", "status"].map(id => document.getElementById(id));
const { paths, flags } = JSON.parse(content.textContent);
const root = paths[0];
let shown = [], selected = root, flag = null, filtering = false;

paths.forEach((node, index) => {
  node.id = `path${index}`;
  node.parent = index ? paths[node.parent] : null;
  node.depth = index ? node.parent.depth + 1 : 0;
  node.children = [];
  node.parent?.children.push(node);
  node.words = [node.path, ...Object.keys(node.kinds), node.leaf, ...node.flags].join(" ").toLowerCase();
});

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function styled(made, property, value) {
  made.style.setProperty(property, value);
  return made;
}

function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share < 1 && share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
}

function shares(bars, least) {
  const most = Math.max(...bars.map(([, count]) => count));
  return bars.map(([, count]) => `${count && Math.max(least, 100 * count / most)}%`);
}

// A filter opens the way to its matches, and leaves the user's own folding as it was.
const isOpen = node => filtering ? node.openInFilter : node.open;
const below = node => node.children.filter(child => child.wanted);

function setOpen(nodes, open) {
  for (const node of nodes) node[filtering ? "openInFilter" : "open"] = open;
  layOut();
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  filtering = Boolean(words.length || flag);
  for (const node of paths) {
    node.matches = words.every(word => node.words.includes(word)) && (!flag || node.flags.includes(flag));
    node.wanted = node.matches;
    node.openInFilter = true;
  }
  for (const node of paths.slice(1).reverse()) node.parent.wanted ||= node.wanted;
  const found = paths.filter(node => node.matches);
  tally.textContent = filtering
    ? `${found.length.toLocaleString("en")} of ${paths.length.toLocaleString("en")} paths match`
    : "Arrow keys move and fold, and C copies the path.";
  if (filtering) selected = found[0] ?? selected;
  else for (let node = selected.parent; node; node = node.parent) node.open = true;
  layOut();
}

function layOut() {
  shown = [];
  const visit = node => {
    shown.push(node);
    if (isOpen(node)) below(node).forEach(visit);
  };
  if (root.wanted) visit(root);
  rows.style.height = `${shown.length * ROW_HEIGHT}px`;
  let visible = selected;
  while (visible.parent && !shown.includes(visible)) visible = visible.parent;
  select(visible);
}

function select(node) {
  selected = node;
  const top = shown.indexOf(node) * ROW_HEIGHT;
  tree.scrollTop = Math.min(top, Math.max(tree.scrollTop, top + ROW_HEIGHT - tree.clientHeight));
  tree.setAttribute("aria-activedescendant", node.id);
  drawRows();
  drawDetails(node);
}

function drawRows() {
  const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const count = Math.ceil(tree.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  rows.replaceChildren(...shown.slice(first, first + count).map((node, at) => drawRow(node, first + at)));
}

function drawRow(node, position) {
  const name = element("span", "name", element("span", "twist"), element("code", "", node.name),
    ...node.flags.map(each => element("span", "flag", each)));
  const meter = element("span", "meter", styled(element("i"), "width", `${100 * node.presence}%`));
  const heights = shares(node.histograms[0]?.bars ?? [], 5);
  const row = element("div", node.matches ? "row" : "row context",
    styled(name, "padding-left", `min(${16 * node.depth}px, 50%)`),
    element("span", "presence", meter, percent(node.presence)),
    element("span", "soft", Object.keys(node.kinds).join(", ") || "null"),
    element("span", "spark", ...heights.map(height => styled(element("i"), "height", height))),
    element("span", ["left out", "object"].includes(node.leaf) ? "unused" : "", node.leaf));
  row.id = node.id;
  row.title = node.path;
  row.setAttribute("role", "treeitem");
  row.setAttribute("aria-level", node.depth + 1);
  row.setAttribute("aria-selected", node === selected);
  if (below(node).length) row.setAttribute("aria-expanded", Boolean(isOpen(node)));
  row.onclick = event => {
    const folds = node === selected || event.target.className === "twist";
    select(node);
    if (folds) setOpen([node], !isOpen(node));
  };
  return styled(row, "top", `${position * ROW_HEIGHT}px`);
}

function drawDetails(node) {
  const button = element("button", "", "Copy");
  button.onclick = copyPath;
  const kinds = Object.entries(node.kinds);
  const charts = [...node.histograms, ...(kinds.length > 1 ? [{ title: "Kinds", bars: kinds }] : [])];
  details.replaceChildren(
    element("header", "", element("h2", "", node.path), button),
    element("p", "", element("b", "", node.leaf), node.reason && `: ${node.reason}`),
    ...[...node.flags.map(each => flags[each]), ...node.notes].map(note => element("p", "note", note)),
    element("dl", "", ...Object.entries(node.facts).map(([name, value]) =>
      element("div", "", element("dt", "", name), element("dd", "", value)))),
    ...charts.flatMap(({ title, bars }) => [element("h3", "", title), ...drawBars(bars)]));
}

function drawBars(bars) {
  const widths = shares(bars, 0.5);
  return bars.map(([label, count], at) => {
    const bar = element("div", "bar", styled(element("span", "", label), "--share", widths[at]),
      element("output", "", count.toLocaleString("en")));
    bar.title = label;
    return bar;
  });
}

// The path is selected first, so that it can be copied by hand where the clipboard is closed to pages.
async function copyPath() {
  const button = details.querySelector("button");
  getSelection().selectAllChildren(details.querySelector("h2"));
  try {
    await navigator.clipboard.writeText(selected.path);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Press Ctrl+C";
  }
}

tree.onkeydown = event => {
  const at = shown.indexOf(selected), page = Math.floor(tree.clientHeight / ROW_HEIGHT);
  const go = to => select(shown[Math.max(0, Math.min(shown.length - 1, to))]);
  const open = isOpen(selected) && below(selected).length;
  const toggle = () => setOpen([selected], !open);
  const action = {
    ArrowDown: () => go(at + 1), ArrowUp: () => go(at - 1),
    PageDown: () => go(at + page), PageUp: () => go(at - page),
    Home: () => go(0), End: () => go(Infinity),
    ArrowRight: () => open ? go(at + 1) : toggle(),
    ArrowLeft: () => open ? toggle() : select(selected.parent ?? root),
    Enter: toggle, " ": toggle, c: copyPath, C: copyPath,
  }[event.key];
  if (!action || !shown.length || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

document.onkeydown = event => {
  const inSearch = event.target === search;
  if (inSearch ? !["ArrowDown", "Enter"].includes(event.key) : event.key !== "/") return;
  event.preventDefault();
  (inSearch ? tree : search).focus();
};

const flagButtons = document.querySelectorAll("[data-flag]");
for (const button of flagButtons) {
  button.onclick = () => {
    flag = flag === button.dataset.flag ? null : button.dataset.flag;
    for (const each of flagButtons) each.setAttribute("aria-pressed", each.dataset.flag === flag);
    filter();
  };
}
document.getElementById("expand").onclick = () => setOpen(paths, true);
document.getElementById("collapse").onclick = () => setOpen(paths.slice(1), false);
search.oninput = filter;
tree.onscroll = drawRows;
new ResizeObserver(drawRows).observe(tree);

const lastOpen = paths.map(node => node.depth).sort((a, b) => a - b)[OPEN_AT_FIRST] ?? Infinity;
for (const node of paths) node.open = !node.depth || node.depth + 1 < lastOpen;
filter();

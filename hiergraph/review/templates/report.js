// Rows are made only when a branch opens, a page at a time, so that a large taxonomy costs nothing up front.
const PAGE = 200;
const [tree, matches, search, found] = ["tree", "matches", "search", "found"].map((id) => document.getElementById(id));
const labels = JSON.parse(document.getElementById("labels").textContent).map(
  ([id, name, hits, given, wanted, children]) => ({ id, name, hits, given, wanted, children })
);
for (const label of labels) {
  label.children = label.children.map((column) => labels[column]);
  for (const child of label.children) child.parent = label;
  label.key = `${label.name}\n${label.id}`.toLowerCase();
}

function add(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function path(label) {
  return label.parent ? `${path(label.parent)} > ${label.name}` : label.name;
}

function describe(row, label, title) {
  const total = label.given + label.wanted;
  const f1 = (2 * label.hits) / total;
  const badge = add(row, "span", "f1", total ? f1.toFixed(2) : "–");
  if (total) badge.style.background = `hsl(${f1 < 0.5 ? 22 : 210} 85% ${94 - 56 * Math.abs(f1 - 0.5)}%)`;
  row.append(" ");
  add(row, "span", "name", title).title = label.id;
  add(row, "span", "note", total ? ` ${label.wanted} true, ${label.given} chosen, ${label.hits} right` : "");
}

function addBranch(parent, label) {
  if (!label.children.length) return describe(add(parent, "div", "leaf"), label, label.name);
  const branch = add(parent, "details", "");
  describe(add(branch, "summary", ""), label, label.name);
  branch.addEventListener("toggle", () => addPage(branch, label.children, addBranch), { once: true });
}

function addMatch(parent, label) {
  describe(add(parent, "div", "leaf"), label, path(label));
}

function addPage(parent, some, addRow) {
  const ordered = [...some].sort((one, other) => other.wanted - one.wanted);
  for (const label of ordered.slice(0, PAGE)) addRow(parent, label);
  if (ordered.length <= PAGE) return;
  const more = add(parent, "button", "", `${ordered.length - PAGE} more`);
  more.addEventListener("click", () => {
    more.remove();
    addPage(parent, ordered.slice(PAGE), addRow);
  });
}

search.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  const some = wanted ? labels.filter((label) => label.key.includes(wanted)) : [];
  [tree.hidden, matches.hidden] = [Boolean(wanted), !wanted];
  found.textContent = wanted ? `${some.length} found` : "";
  matches.replaceChildren();
  addPage(matches, some, addMatch);
});
addPage(tree, labels.slice(0, Number(tree.dataset.top)), addBranch);

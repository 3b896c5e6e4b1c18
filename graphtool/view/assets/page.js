// The page's state lies in the address, as #sheet=N or #node=N, so that Back and bookmarks work.

const byId = (id) => document.getElementById(id);

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const model = await unpacked(byId("data").textContent);
const canvas = byId("canvas");
const search = byId("search");
const viewport = new Viewport(canvas);
const panel = new Panel(byId("panel"), model);
const searchable = model.nodes.map((node) => `${node.name} ${node.op}`.toLowerCase());
let shown = null;
let matches = [];

// Sheets of one shape share a drawing, so each brings its own words.
function showSheet(number) {
  if (number === shown) return;
  shown = number;
  const sheet = model.sheets[number];
  canvas.innerHTML = model.drawings[sheet.drawing];
  canvas.firstChild.removeAttribute("viewBox");
  const write = (id, lines) => canvas.querySelectorAll(`#${id} text`).forEach((text, i) => (text.textContent = lines[i]));
  sheet.boxes.forEach((box, index) => write(`n${index}`, box.lines));
  sheet.frames.forEach((title, index) => write(`cluster${index}`, [title]));
  sheet.arrows.forEach(([, , label], index) => write(`e${index}`, [`\u00a0\u00a0${label}\u00a0`]));
  viewport.show(canvas.querySelector(".graph"));
  const legend = sheet.legend.length > 0 && paragraph(...sheet.legend.map((mark) => panel.mark(mark)));
  byId("caption").replaceChildren(...[legend, sheet.notes.join(" · ")].filter(Boolean));
  showTrail(number);
  highlightMatches();
}

function showTrail(number) {
  const steps = [];
  for (let step = number; step; step = model.sheets[step].parent) steps.unshift(step);
  const links = steps.map((step) => sheetLink(step, model.sheets[step].name));
  byId("trail").replaceChildren(sheetLink(0, model.title), ...links);
}

function highlight(className, ids) {
  for (const marked of canvas.querySelectorAll(`.${className}`)) marked.classList.remove(className);
  for (const id of ids) byId(id).classList.add(className);
}

function selectBox(position) {
  const { arrows } = model.sheets[shown];
  const touching = [...arrows.keys()].filter((index) => arrows[index].slice(0, 2).includes(position));
  highlight("selected", position === null ? [] : [`n${position}`]);
  highlight("touching", touching.map((index) => `e${index}`));
}

// A match inside a folded group lights up that group.
function highlightMatches() {
  const { boxes } = model.sheets[shown];
  const entrances = new Map(boxes.map((box, position) => [box.opens, position]));
  const found = new Set();
  for (const index of matches) {
    let [sheet, position] = model.nodes[index].home ?? [null];
    while (sheet !== null && sheet !== shown) [sheet, position] = [model.sheets[sheet].parent, entrances.get(sheet)];
    if (sheet === shown) found.add(`n${position}`);
  }
  highlight("found", found);
}

function showNode(index, { reveal }) {
  const [sheet, position] = model.nodes[index].home ?? [shown ?? 0, null];
  showSheet(sheet);
  selectBox(position);
  if (reveal && position !== null) viewport.reveal(byId(`n${position}`));
  panel.showNode(index, position !== null && !("group" in model.sheets[sheet].boxes[position]));
}

function followAddress() {
  const [, kind, number] = location.hash.match(/^#(node|sheet)=(0|[1-9]\d*)$/) ?? [];
  if (kind === "node" && number in model.nodes) return showNode(Number(number), { reveal: true });
  showSheet(kind === "sheet" && number in model.sheets ? Number(number) : 0);
  selectBox(null);
  panel.showOverview();
}

function go(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  followAddress();
}

function runSearch() {
  const query = search.value.trim().toLowerCase().replace(/^\^|:\d+$/g, "");
  const words = query.split(/\s+/);
  const all = query ? [...searchable.keys()].filter((index) => words.every((word) => searchable[index].includes(word))) : [];
  const isExact = (index) => Number(model.nodes[index].name.toLowerCase() === query);
  matches = all.sort((a, b) => isExact(b) - isExact(a));
  highlightMatches();
  if (query) panel.showMatches(matches);
  else panel.showOverview();
}

function boxAt(event) {
  const position = event.target.closest(".node")?.id.slice(1);
  return position === undefined ? [null, null] : [model.sheets[shown].boxes[position], Number(position)];
}

canvas.addEventListener("click", (event) => {
  if (viewport.wasDragged) return;
  const [box, position] = boxAt(event);
  const isNode = typeof box?.node === "number";
  const isHere = isNode && model.nodes[box.node].home?.[0] === shown;
  history.replaceState(null, "", isHere ? `#node=${box.node}` : `#sheet=${shown}`);
  selectBox(position);
  if (isNode) panel.showNode(box.node, true);
  else if (box && "group" in box) panel.showGroup(box);
  else panel.showOverview();
});

canvas.addEventListener("dblclick", (event) => {
  const [box] = boxAt(event);
  const node = model.nodes[box?.node];
  const inside = box?.opens ?? model.bodies[node?.calls?.[0]]?.sheet ?? null;
  if (node && node.home?.[0] !== shown) go(`#node=${box.node}`);
  else if (inside !== null) go(`#sheet=${inside}`);
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(link.hash);
});

const KEYS = {
  "/": () => search.select(),
  "+": () => viewport.zoom(1.3),
  "=": () => viewport.zoom(1.3),
  "-": () => viewport.zoom(1 / 1.3),
  0: () => viewport.fit(),
  ArrowLeft: () => viewport.pan(80, 0),
  ArrowRight: () => viewport.pan(-80, 0),
  ArrowUp: () => viewport.pan(0, 80),
  ArrowDown: () => viewport.pan(0, -80),
  Escape: () => go(`#sheet=${model.sheets[shown].parent ?? 0}`),
};

addEventListener("keydown", (event) => {
  if (event.target === search || event.ctrlKey || event.metaKey || event.altKey || !(event.key in KEYS)) return;
  event.preventDefault();
  KEYS[event.key]();
});

search.addEventListener("input", runSearch);
search.addEventListener("focus", () => search.value && runSearch());
search.addEventListener("keydown", (event) => event.key === "Enter" && matches.length && go(`#node=${matches[0]}`));
byId("zoom-in").addEventListener("click", KEYS["+"]);
byId("zoom-out").addEventListener("click", KEYS["-"]);
byId("fit").addEventListener("click", KEYS[0]);
addEventListener("popstate", followAddress);
followAddress();

// Going from place to place. The address names the place, and each step of the history keeps the view and the search.

const SAVE_DELAY = 150; // Browsers refuse a page that rewrites its history on every move of the pointer.

const model = new Model(await unpacked(byId("data").textContent));
const canvas = new Canvas(byId("canvas"), model, saveSoon);
const { viewport } = canvas;
const panel = new Panel(byId("panel"), model);
const search = new Search(byId("search"), byId("hits"), model, panel, {
  onChange: (nodes) => canvas.showMatches(nodes),
  onChoice: go,
});
let place = null;
let saving = null;

function save() {
  clearTimeout(saving);
  history.replaceState({ view: viewport.view, search: search.state }, "");
}

function saveSoon() {
  clearTimeout(saving);
  saving = setTimeout(save, SAVE_DELAY);
}

// `saved` is what a step of the history kept.
function show(saved, { reveal = true } = {}) {
  place = model.placeAt(location.hash);
  const sheet = model.sheets[place.sheet];
  const steps = model.trail(place).map(([text, target]) => (target ? link(target, text) : span(text)));
  byId("trail").replaceChildren(...steps);
  byId("up").disabled = !model.above(place);
  const caption = [...sheet.legend.map((mark) => panel.mark(mark)), sheet.notes.join(" · ")];
  byId("caption").replaceChildren(...caption.filter(Boolean));
  if (saved || place.sheet !== canvas.shown) canvas.showSheet(place.sheet);
  const selected = canvas.select(place);
  if (saved?.view) viewport.centre(...saved.view);
  else if (selected && reveal && !saved) viewport.reveal(selected);
  panel.show(place);
  search.restore(saved?.search ?? search.state);
  save();
}

function go(address, options) {
  save();
  if (address !== location.hash) history.pushState(null, "", address);
  show(null, options);
}

function goUp() {
  const above = model.above(place);
  if (above) go(addressOf(above));
  else if (search.state.text) search.restore({ text: "", active: 0 });
  else if ((place.box ?? place.arrow) !== undefined) go(addressOf({ sheet: 0 }));
}

// Into a folded group or a called function, or over to a neighbour outside the group.
function goIn() {
  const box = model.sheets[place.sheet].boxes[place.box];
  const site = model.nodes[place.node]?.calls?.findLast((each) => each.role === "body") ?? model.nodes[place.node]?.calls?.[0];
  const { via } = place;
  if (site && model.bodies[site.body].sheet !== null) go(addressOf({ sheet: model.bodies[site.body].sheet, via: [...via, place.node] }));
  else if (box?.isOutside && box.node !== null) go(addressOf({ node: box.node, via }));
  else if (typeof box?.opens === "number") go(addressOf({ sheet: box.opens, via }));
}

function fold(isFolded) {
  document.body.classList.toggle("folded", isFolded);
  byId("fold").ariaExpanded = String(!isFolded);
}

byId("canvas").addEventListener("click", (event) => {
  if (viewport.wasDragged) return;
  const via = model.sheets[place.sheet].body === place.body ? place.via : [];
  go(addressOf({ ...canvas.placeAt(event), via }), { reveal: false });
});
byId("canvas").addEventListener("dblclick", () => viewport.wasDragged || goIn());

addEventListener("click", (event) => {
  const target = event.target.closest("a[href]");
  if (!target || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(target.hash);
});

const KEYS = {
  "/": () => (fold(false), byId("search").focus(), byId("search").select()),
  "+": () => viewport.zoom(1.3),
  "=": () => viewport.zoom(1.3),
  "-": () => viewport.zoom(1 / 1.3),
  0: () => viewport.fit(),
  p: () => fold(!document.body.classList.contains("folded")),
  ArrowLeft: () => viewport.scroll(-80, 0),
  ArrowRight: () => viewport.scroll(80, 0),
  ArrowUp: () => viewport.scroll(0, -80),
  ArrowDown: () => viewport.scroll(0, 80),
  Enter: goIn,
  Escape: goUp,
};

addEventListener("keydown", (event) => {
  const isTaken = event.target === byId("search") || (event.key === "Enter" && event.target.matches("a, button"));
  if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});

for (const [id, key] of Object.entries({ up: "Escape", "zoom-in": "+", "zoom-out": "-", fit: 0, fold: "p" })) {
  byId(id).addEventListener("click", KEYS[key]);
}
for (const type of ["input", "keydown", "click"]) byId("side").addEventListener(type, saveSoon);
addEventListener("popstate", (event) => show(event.state));
show(history.state);

// The picture of one sheet, and what is highlighted on it.

class Canvas {
  constructor(container, model, onMove) {
    this.container = container;
    this.model = model;
    this.viewport = new Viewport(container, onMove);
    this.shown = null;
    this.matches = [];
  }

  // Sheets of one shape share a drawing, so each brings its own words.
  showSheet(index) {
    const { container, model } = this;
    const sheet = model.sheets[index];
    if (index !== this.shown) {
      this.shown = index;
      container.innerHTML = model.drawings[sheet.drawing];
      container.firstChild.removeAttribute("viewBox");
      const write = (id, lines) => byId(id)?.querySelectorAll("text").forEach((text, at) => (text.textContent = lines[at]));
      sheet.boxes.forEach((box, at) => write(`n${at}`, box.lines));
      sheet.frames.forEach((title, at) => write(`cluster${at}`, [title]));
      sheet.arrows.forEach(([, , label], at) => write(`e${at}`, [`\u00a0\u00a0${label}\u00a0`]));
      for (const line of container.querySelectorAll(".edge > path")) {
        line.parentNode.appendChild(line.cloneNode()).classList.add("reach"); // A line is too thin to click.
      }
      this.showMatches(this.matches);
    }
    const inputs = (model.bodies[sheet.body].ends ?? []).filter((end) => end.side === "input");
    const start = [...inputs.map((end) => end.node), ...model.boundaries[sheet.body].argument.slice(0, 1)]
      .map((node) => this.boxOf(node))
      .find((box) => box !== undefined);
    const entrance = start ?? sheet.boxes.findIndex((box) => box.isOutside);
    this.viewport.show(container.querySelector(".graph"), byId(`n${entrance}`));
  }

  highlight(className, ids) {
    for (const marked of this.container.querySelectorAll(`.${className}`)) marked.classList.remove(className);
    for (const id of ids) byId(id)?.classList.add(className);
  }

  // Returns what is selected, if anything.
  select({ box, arrow }) {
    const { arrows } = this.model.sheets[this.shown];
    const touching = [...arrows.keys()].filter((at) => arrows[at].slice(0, 2).includes(box));
    const id = arrow === undefined ? `n${box}` : `e${arrow}`;
    this.highlight("selected", [id]);
    this.highlight("touching", touching.map((at) => `e${at}`));
    return byId(id);
  }

  // A node's own box, or the folded group that hides it.
  boxOf(node) {
    let [sheet, box] = this.model.nodes[node]?.home ?? [null];
    let inner = null;
    while (sheet !== null && sheet !== this.shown) [inner, sheet] = [sheet, this.model.sheets[sheet].parent];
    if (sheet === null) return undefined;
    return inner === null ? box : this.model.sheets[sheet].boxes.findIndex((each) => each.opens === inner);
  }

  showMatches(nodes) {
    this.matches = nodes;
    if (this.shown !== null) this.highlight("found", new Set(nodes.map((node) => `n${this.boxOf(node)}`)));
  }

  // The place that a click selects.
  placeAt(event) {
    const id = event.target.closest(".node, .edge")?.id ?? "";
    const [sheet, at] = [this.shown, Number(id.slice(1))];
    if (!id.startsWith("n")) return id ? { sheet, arrow: at } : { sheet };
    const { node, isOutside } = this.model.sheets[sheet].boxes[at];
    return typeof node === "number" && !isOutside ? { node } : { sheet, box: at };
  }
}

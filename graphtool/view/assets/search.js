// Finding nodes, functions, signatures and their keys, and the list of hits.

const HITS_PER_PAGE = 25;

class Search {
  // `onChange` gets the nodes that match, and `onChoice` the address of a chosen hit.
  constructor(input, container, model, panel, { onChange, onChoice }) {
    Object.assign(this, { input, container, model, panel, onChange, onChoice, hits: [], active: 0, query: "" });
    input.addEventListener("input", () => this.restore({ text: input.value, active: 0 }));
    input.addEventListener("keydown", (event) => this.onKey(event));
  }

  get state() {
    return { text: this.input.value, active: this.active };
  }

  restore({ text, active }) {
    if (this.input.value !== text) this.input.value = text;
    const query = text.trim().toLowerCase().replace(/^\^|:\d+$/g, "");
    if (query !== this.query) {
      this.query = query;
      const { hits, nodes } = query ? this.find(query) : { hits: [], nodes: [] };
      this.hits = hits;
      this.onChange(nodes);
    }
    this.activate(active);
  }

  // What has just this name comes first, then the served nodes of just this op, then all else that is served.
  find(query) {
    const { nodes, bodies, copies } = this.model;
    const words = query.split(/\s+/);
    const fits = (text) => words.every((word) => text.includes(word));
    const hits = [];
    bodies.forEach((body, index) => {
      const name = body.name.toLowerCase();
      const isNamed = body.kind === "function" || (body.kind === "model" && body.signature);
      if (isNamed && fits(name)) hits.push({ body: index, rank: name === query ? 0 : body.isServed ? 4 : 8 });
      for (const end of body.kind === "model" ? body.ends : []) {
        const key = end.key?.toLowerCase();
        if (key && end.node !== null && fits(key)) hits.push({ end, owner: index, rank: key === query ? 0 : 4 });
      }
    });
    this.texts ??= nodes.map((node) => `${node.name} ${node.op}`.toLowerCase());
    const isWhole = (text) => text?.length === query.length && text.toLowerCase() === query;
    const found = [...nodes.keys()].filter((index) => fits(this.texts[index]) || isWhole(nodes[index].reference));
    const matching = new Set(found);
    for (const index of found) {
      if (matching.has(copies.get(index))) continue;
      const node = nodes[index];
      const isServed = bodies[node.body].isServed;
      const isExact = isWhole(node.name) || isWhole(node.reference);
      const isPlain = node.host === undefined && !node.boundary;
      // A stray node that is named like an op, as in a function that nothing calls, is not what was asked for.
      const isNamed = isExact && (isServed || (isPlain && !this.isOp(query)));
      const rank = isNamed ? (isServed ? 1 : 2) : isWhole(node.op) ? (isServed ? 3 : 7) : isServed ? (isPlain ? 5 : 6) : 9;
      hits.push({ node: index, rank });
    }
    return { hits: hits.sort((a, b) => a.rank - b.rank), nodes: found };
  }

  isOp(query) {
    this.ops ??= new Set(this.model.nodes.map((node) => node.op.toLowerCase()));
    return this.ops.has(query);
  }

  hitRow({ node, body, end, owner }) {
    const { panel, model } = this;
    if (node !== undefined) return panel.nodeRow(node, "", []);
    if (end) return row([link({ node: end.node }, end.key), faint(` of ${model.bodies[owner].name}`)], faint(end.side));
    return row(panel.bodyLink(body), faint(model.bodies[body].kind === "function" ? "function" : "signature"));
  }

  activate(index) {
    const { hits, container } = this;
    this.active = clamped(index, 0, Math.max(hits.length - 1, 0));
    if (!hits.length) return container.replaceChildren(...(this.query ? [paragraph(faint("Nothing matches."))] : []));
    const start = this.active - (this.active % HITS_PER_PAGE);
    const rows = hits.slice(start, start + HITS_PER_PAGE).map((hit) => this.hitRow(hit));
    rows.forEach((each, at) => each.addEventListener("click", () => (this.active = start + at)));
    const turn = (text, to) =>
      button(text, () => (this.activate(to), this.input.focus()), { disabled: to < 0 || to >= hits.length });
    const range = `${number(start + 1)} to ${number(start + rows.length)} of ${number(hits.length)} `;
    const pages = hits.length > HITS_PER_PAGE && [range, turn("Previous", start - HITS_PER_PAGE), " ", turn("Next", start + HITS_PER_PAGE)];
    const scrolled = container.querySelector(".list")?.scrollTop ?? 0;
    container.replaceChildren(paragraph(faint(pages || counted(hits.length, "hit"))), element("div", { className: "list" }, rows));
    container.lastChild.scrollTop = scrolled;
    rows[this.active - start].classList.add("active");
    rows[this.active - start].scrollIntoView({ block: "nearest" });
  }

  onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: HITS_PER_PAGE, PageUp: -HITS_PER_PAGE }[event.key];
    if (step) {
      this.activate(this.active + step);
    } else if (event.key === "Enter") {
      // Once a hit is shown, Enter goes on to the next.
      const address = () => this.container.querySelector(".active a")?.hash;
      if (address() === location.hash) this.activate((this.active + (event.shiftKey ? this.hits.length - 1 : 1)) % this.hits.length);
      if (address()) this.onChoice(address());
    } else if (event.key === "Escape") {
      this.input.blur();
    } else {
      return;
    }
    event.preventDefault();
  }
}

// What the side panel shows. Strings only ever become text nodes.

const MOST_ROWS = 200;
const CONTROL = -1;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const faint = (text) => element("span", { className: "faint" }, text);
const paragraph = (...children) => element("p", {}, ...children);
const row = (...cells) => element("div", { className: "row" }, ...cells.map((cell) => element("span", {}, cell)));
const sheetLink = (sheet, text) => element("a", { href: `#sheet=${sheet}` }, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function section(title, entries, toRow) {
  if (!entries.length) return [];
  const hidden = entries.length - MOST_ROWS;
  const rest = hidden > 0 && paragraph(faint(`and ${hidden.toLocaleString("en")} more`));
  return [element("section", {}, element("h3", {}, title), ...entries.slice(0, MOST_ROWS).map(toRow), rest)];
}

class Panel {
  constructor(container, model) {
    this.container = container;
    this.model = model;
    this.readers = model.nodes.map(() => []);
    model.nodes.forEach((node, index) => {
      for (const [source, port, change] of node.inputs) {
        if (typeof source === "number") this.readers[source].push([index, port, change]);
      }
    });
  }

  fill(...children) {
    this.container.replaceChildren(...children.filter(Boolean));
    this.container.scrollTop = 0;
  }

  mark(name) {
    if (!name) return "";
    const [background, borderColor] = this.model.marks[name];
    const chip = element("span", { className: "mark" }, name);
    Object.assign(chip.style, { background, borderColor });
    return chip;
  }

  // A node that is not on the page goes by its name.
  nodeLink(node, suffix = "") {
    if (typeof node === "string") return node + suffix;
    return element("a", { href: `#node=${node}` }, this.model.nodes[node].name + suffix);
  }

  nodeRow(index, mark) {
    const node = this.model.nodes[index];
    const owner = node.body > 0 && faint(` in ${this.model.bodies[node.body].name}`);
    return row(element("span", {}, this.mark(mark), this.nodeLink(index), owner), faint(node.op));
  }

  bodyRow(body) {
    const name = body.sheet === null ? body.name : sheetLink(body.sheet, body.name);
    const marks = body.marks.map((mark) => this.mark(mark));
    return row(element("span", {}, ...marks, name), faint(counted(body.size, "node")));
  }

  finding({ severity, code, message, hint }, place) {
    const title = paragraph(this.mark(severity), element("b", {}, code), place && " at ", place);
    return element("div", {}, title, paragraph(message), hint && paragraph(faint(hint)));
  }

  showOverview() {
    const { title, nodes, bodies, findings } = this.model;
    const places = new Map();
    nodes.forEach((node, index) => node.findings?.forEach((each) => places.has(each) || places.set(each, index)));
    const place = (index) => (places.has(index) ? this.nodeLink(places.get(index)) : findings[index].place);
    const inPlace = (index) => Number(["added", "removed"].includes(nodes[index].change));
    const changed = [...nodes.keys()].filter((index) => nodes[index].change).sort((a, b) => inPlace(a) - inPlace(b));
    this.fill(
      element("h2", {}, title),
      paragraph(counted(bodies[0].size, "node"), bodies.length > 1 && ` and ${counted(bodies.length - 1, "function")}`),
      paragraph(faint("Drag to pan and scroll to zoom. Click a box for details. Double-click a stack or a call to go in.")),
      ...section("Findings", findings, (finding, index) => this.finding(finding, place(index))),
      ...section("Differences", changed, (index) => this.nodeRow(index, nodes[index].change)),
      ...section("Functions", bodies.slice(1), (body) => this.bodyRow(body)),
    );
  }

  showMatches(matches) {
    if (!matches.length) this.fill(paragraph(faint("No node matches.")));
    else this.fill(...section(counted(matches.length, "node"), matches, (index) => this.nodeRow(index)));
  }

  showGroup(box) {
    const way = box.opens === null ? faint("Not laid out: draw it with --scope.") : sheetLink(box.opens, "Go in");
    this.fill(element("h2", {}, box.group), ...box.lines.slice(1).map((line) => paragraph(line)), paragraph(way));
  }

  showNode(index, isDrawn) {
    const { nodes, bodies, attrs, findings } = this.model;
    const node = nodes[index];
    const edgeRow = (other, suffix, change, note) =>
      row(element("span", {}, this.mark(change), this.nodeLink(other, suffix)), faint(note));
    const inputRow = ([source, port, change]) =>
      edgeRow(source, port > 0 ? `:${port}` : "", change, port === CONTROL ? "control" : nodes[source]?.outputs[port]);
    const readerRow = ([reader, port, change]) =>
      edgeRow(reader, "", change, port === CONTROL ? "control" : `reads :${port}`);
    this.fill(
      element("h2", {}, node.name),
      paragraph(this.mark(node.change), node.op, node.device && faint(` on ${node.device}`)),
      !isDrawn && paragraph(faint("Its scope is not laid out on this page: draw it with --around.")),
      ...section("Findings", node.findings ?? [], (finding) => this.finding(findings[finding])),
      ...section("Differences", node.differences ?? [], (text) => row(text)),
      ...section("Calls", node.calls ?? [], (body) => this.bodyRow(bodies[body])),
      ...section("Inputs", node.inputs, inputRow),
      ...section("Outputs", Object.entries(node.outputs), ([port, type]) => row(`:${port}`, faint(type))),
      ...section("Readers", this.readers[index], readerRow),
      ...section("Attrs", node.attrs, (attr) => row(attrs[attr][0], faint(attrs[attr][1]))),
    );
  }
}

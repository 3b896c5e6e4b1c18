// What the side panel says about a place.

const FEW_ROWS = 12;
const HELP =
  "Click a box or an arrow for details. Double-click a stack or a call to go in, and press Esc to go up. " +
  "Drag or scroll to move, and pinch or scroll with Ctrl to zoom.";

const role = (text) => text && element("span", { className: "role" }, text);
const heading = (text) => element("h2", {}, text);

class Panel {
  constructor(container, model) {
    this.container = container;
    this.model = model;
    this.place = { body: 0, via: [] };
  }

  show(place) {
    this.place = place;
    this.container.replaceChildren(...this.content(place).flat().filter(Boolean));
    this.container.scrollTop = 0;
  }

  content({ node, sheet, box, arrow, body }) {
    const { boxes, arrows } = this.model.sheets[sheet];
    if (node !== undefined) return this.node(node, box !== undefined && boxes[box].node === (this.model.nodes[node].host ?? node));
    if (arrow !== undefined) return this.arrow(arrows[arrow]);
    if (box !== undefined) return this.box(boxes[box]);
    return this.model.bodies[body].kind === "function" ? this.function(body) : this.overview(body);
  }

  mark(name) {
    if (!name) return "";
    const [background, borderColor] = this.model.marks[name];
    const chip = element("span", { className: "mark" }, name);
    Object.assign(chip.style, { background, borderColor });
    return chip;
  }

  // A link within a function keeps the calls that led to it. A node that is not on the page goes by its name.
  nodeLink(node, port = 0, via = this.model.nodes[node]?.body === this.place.body ? this.place.via : []) {
    const suffix = port > 0 ? `:${port}` : "";
    if (typeof node === "string") return span(node + suffix, faint(" (not on this page)"));
    return link({ node, via }, this.model.nodes[node].name + suffix);
  }

  owner(index) {
    const { body } = this.model.nodes[index];
    const { kind, name } = this.model.bodies[body];
    return body > 0 && faint(kind === "stored" ? " (set aside)" : ` in ${name}`);
  }

  nodeRow(index, mark, via) {
    return row([this.mark(mark), this.nodeLink(index, 0, via), this.owner(index)], faint(this.model.nodes[index].op));
  }

  bodyLink(body, via = [], text = this.model.bodies[body].name) {
    const { sheet } = this.model.bodies[body];
    return sheet === null ? span(text, faint(" (not laid out)")) : link({ sheet, via }, text);
  }

  bodyRow(body, via, label) {
    const { marks, size } = this.model.bodies[body];
    return row([role(label), ...marks.map((mark) => this.mark(mark)), this.bodyLink(body, via)], faint(counted(size, "node")));
  }

  endRow({ key, node, port, name, type }) {
    const text = key ?? name;
    if (node === null) return row([text, faint(" (not on this page)")], faint(type));
    return row([link({ node }, text), this.model.nodes[node].body !== this.place.body && this.owner(node)], faint(type));
  }

  finding({ severity, code, message, hint }, place) {
    const title = paragraph(this.mark(severity), element("b", {}, code), place && " at ", place);
    return element("div", {}, title, paragraph(message), hint && paragraph(faint(hint)));
  }

  overview(body) {
    const { title, facts, omission, bodies, signatures } = this.model;
    const { kind, ends, cost, aside, signature } = bodies[body];
    const stored = bodies.findIndex((each) => each.kind !== "function" && !each.isCopy);
    const side = (name) => ends.filter((end) => end.side === name);
    const likely = signature ? "" : "Likely ";
    const signatureRow = (key) => {
      const drawn = bodies.findIndex((each) => each.kind === "model" && each.signature === key);
      if (drawn < 0) return row(key, faint("draw it with --signature"));
      return row(this.bodyLink(drawn, [], key), faint(drawn === body ? "shown" : ""));
    };
    const asideText = aside ? `${counted(aside, "node")} that the outputs do not need, such as savers and optimizers. ` : "";
    return [
      heading(title),
      paragraph(facts.join(" ")),
      omission && element("p", { className: "notice" }, omission),
      kind === "stored" && paragraph("This is the graph as stored, with its calls closed and nothing set aside."),
      section(`${likely}Inputs`, side("input"), (end) => this.endRow(end), FEW_ROWS),
      section(`${likely}Outputs`, side("output"), (end) => this.endRow(end), FEW_ROWS),
      section("Cost of a step", cost ? [cost] : [], (text) => paragraph(text, faint(". An unknown batch size counts as 1."))),
      section("Signatures", signatures, signatureRow),
      section(aside ? "Set aside" : "Calls", bodies[body].isCopy && stored >= 0 ? [stored] : [], () =>
        paragraph(asideText, this.bodyLink(stored, [], "Show the graph as stored")),
      ),
      this.marksAndFunctions(),
    ];
  }

  marksAndFunctions() {
    const { nodes, bodies, findings, copies } = this.model;
    const places = new Map();
    const changed = [];
    nodes.forEach((node, index) => {
      node.findings?.forEach((each) => places.has(each) || places.set(each, index));
      if (node.change && !bodies[node.body].isCopy) changed.push(index);
    });
    const place = (index) => (places.has(index) ? this.nodeLink(places.get(index)) : findings[index].place);
    const rank = (index) => 2 * !copies.has(index) + ["added", "removed"].includes(nodes[index].change);
    const functions = [...bodies.keys()].filter((body) => bodies[body].kind === "function");
    const weight = (body) => 2 * (bodies[body].marks.length > 0) + bodies[body].isServed;
    const telling = Math.min(functions.filter(weight).length, FEW_ROWS);
    return [
      section("Findings", findings, (finding, index) => this.finding(finding, place(index))),
      section("Differences", changed.sort((a, b) => rank(a) - rank(b)), (index) => this.nodeRow(copies.get(index) ?? index, nodes[index].change)),
      section("Functions", functions.sort((a, b) => weight(b) - weight(a)), (body) => this.bodyRow(body), telling),
      element("p", { className: "help faint" }, HELP),
    ];
  }

  function(body) {
    const { bodies, nodes, boundaries, omission, facts } = this.model;
    const { name, size, marks } = bodies[body];
    const typeOf = (node) => node.outputs[0] ?? nodes[node.inputs[0]?.[0]]?.outputs[node.inputs[0][1]];
    const boundaryRow = (index) => row(this.nodeLink(index), faint(typeOf(nodes[index])));
    const present = (list) => list.filter((index) => index !== undefined);
    const callers = this.callersOf(body);
    return [
      heading(name),
      paragraph(marks.map((mark) => this.mark(mark)), `A function of ${counted(size, "node")}.`),
      body === 0 && element("p", { className: "notice" }, `${omission} The model has ${facts.join(" ")}`),
      section("Called by", callers, (call) => this.nodeRow(call, "", this.viaTo(call))),
      !callers.length && paragraph(faint("No node on this page calls it.")),
      section("Arguments", present(boundaries[body].argument), boundaryRow, FEW_ROWS),
      section("Results", present(boundaries[body].result), boundaryRow, FEW_ROWS),
      body === 0 ? this.marksAndFunctions() : null,
    ];
  }

  // The call that was entered comes first, and none comes both as stored and as its copy.
  callersOf(body) {
    const { callers, copies, nodes } = this.model;
    const entered = this.place.via.slice(-1);
    const isTwin = (call) => entered.some((each) => [each, nodes[each].stored].includes(nodes[call].stored ?? call));
    return [...entered, ...callers[body].filter((call) => !isTwin(call) && !copies.has(call))];
  }

  viaTo(call) {
    return call === this.place.via.at(-1) ? this.place.via.slice(0, -1) : [];
  }

  box(box) {
    const { via } = this.place;
    if (!("group" in box)) {
      const way = box.node === null ? faint("It is not on this page.") : this.nodeLink(box.node);
      return [heading(box.lines[0]), paragraph("It lies outside this group."), paragraph(way)];
    }
    const around = this.model.nodes[box.first];
    const way = box.opens === null ? ["Not laid out. Draw it with --around ", copyable(around.reference ?? around.name)] : link({ sheet: box.opens, via }, "Go in");
    return [heading(box.group), box.lines.slice(1).map((line) => paragraph(line)), paragraph(way)];
  }

  tensorRow(node, port, label) {
    const name = this.model.tensorName(node, port, this.place.via);
    return row([role(label), name ? copyable(name) : faint("The commands have no name for this argument.")], faint(this.model.nodes[node]?.outputs[port]));
  }

  inputRole(node, slot) {
    const { kinds, nodes } = this.model;
    return kinds[nodes[node]?.kind]?.inputs[slot];
  }

  arrow([, , label, count, edges]) {
    const tensors = new Map(edges.filter(([, port]) => port !== CONTROL).map(([source, port]) => [`${source}:${port}`, [source, port]]));
    const edgeRow = ([source, port, target]) => {
      const slot = this.model.nodes[target]?.inputs.find((input) => input[0] === source && input[1] === port)?.[2];
      return row([this.nodeLink(source, port), " → ", this.nodeLink(target)], faint(port === CONTROL ? "control" : this.inputRole(target, slot)));
    };
    return [
      heading(tensors.size > 1 ? label || "Tensors" : tensors.size ? "Tensor" : "Control edge"),
      section("Name", [...tensors.values()], ([source, port]) => this.tensorRow(source, port)),
      section("Edges", edges, edgeRow),
      count > edges.length && paragraph(faint(`and ${number(count - edges.length)} more, which each node lists`)),
    ];
  }

  node(index, isDrawn) {
    const { nodes, kinds, attrs, findings, weights } = this.model;
    const node = nodes[index];
    const kind = kinds[node.kind];
    const { via } = this.place;
    const inputRow = ([source, port, slot, change]) => {
      const origin = this.model.origin(source);
      const weight = port !== CONTROL && weights[nodes[origin]?.weight];
      const type = port === CONTROL ? "control" : nodes[source]?.outputs[port];
      const label = this.argumentLink(index, slot) ?? kind.inputs[slot];
      return [row([this.mark(change), role(label), this.nodeLink(origin, port)], faint(type)), weight && weightView(weight)];
    };
    const readerRow = ([reader, port, slot, change]) => {
      const as = this.inputRole(reader, slot);
      return row([this.mark(change), this.nodeLink(reader)], faint(port === CONTROL ? "control" : `reads :${port}${as ? ` as ${as}` : ""}`));
    };
    const attrRow = (attr) => row(attrs[attr][0], faint(attrs[attr][1]));
    const isInternal = (attr) => attrs[attr][0].startsWith("_");
    const ports = Object.keys(node.outputs).map(Number);
    const endRow = ({ side, key, port }) => row(key === null ? `A likely ${side}` : [role(side), copyable(key)], faint(node.outputs[port]));
    return [
      heading(node.name),
      paragraph(this.mark(node.change), node.op, node.device && faint(` on ${node.device}`), node.cost && faint(` · ${node.cost}`)),
      !ports.length && !node.boundary && paragraph(copyable(node.reference ?? node.name)),
      !isDrawn && paragraph(faint("Its scope is not laid out on this page: draw it with --around.")),
      section("In the model", this.model.endsOf(index), endRow),
      section("Findings", node.findings ?? [], (finding) => this.finding(findings[finding])),
      section("Differences", node.differences ?? [], (text) => row(text)),
      section("Calls", node.calls ?? [], (site) => this.bodyRow(site.body, [...via, index], site.role !== "call" && site.role)),
      node.boundary && this.acrossTheCall(index),
      section("Values", node.weight === undefined ? [] : [weights[node.weight]], weightView),
      section("Attrs", kind.attrs.filter((attr) => !isInternal(attr)), attrRow),
      section("Inputs", node.inputs, inputRow),
      section("Outputs", ports, (port) => this.tensorRow(index, port, ports.length > 1 && kind.outputs[port])),
      section("Readers", this.model.readersOf(index), readerRow),
      this.twin(index),
      section("Internal attrs", kind.attrs.filter(isInternal), attrRow, 0),
    ];
  }

  // The argument that one of a call's inputs becomes.
  argumentLink(call, slot) {
    const site = this.model.nodes[call].calls?.findLast(({ start, stop }) => slot !== null && slot >= start && slot < stop);
    const argument = site && this.model.boundaries[site.body].argument[site.first + slot - site.start];
    return argument === undefined ? null : this.nodeLink(argument, 0, [...this.place.via, call]);
  }

  acrossTheCall(index) {
    const { nodes } = this.model;
    const { body, boundary } = nodes[index];
    const callers = this.callersOf(body);
    if (boundary[0] === "argument") {
      const passed = callers.map((call) => [call, this.model.passed(call, index)]).filter(([, input]) => input);
      return section("Passed", passed, ([call, [source, port]]) =>
        row([this.nodeLink(source, port, this.viaTo(call)), faint(" by "), this.nodeLink(call, 0, this.viaTo(call))], faint(nodes[source]?.outputs[port])),
      );
    }
    const returning = callers.filter((call) => boundary[1] !== null && nodes[call].calls.some((site) => site.body === body && site.returns));
    return section("Returned as", returning, (call) => row([this.nodeLink(call, boundary[1], this.viaTo(call)), this.owner(call)]));
  }

  // A node of the model is a copy of a stored one.
  twin(index) {
    const { nodes, bodies, copies } = this.model;
    const { stored, via = [] } = nodes[index];
    if (stored !== undefined) {
      const { kind, name } = bodies[nodes[stored].body];
      return section("Stored in", [stored], () => row(link({ node: stored, via }, kind === "function" ? name : "the top-level graph")));
    }
    return copies.has(index) && section("Also drawn in", [copies.get(index)], (copy) => row(link({ node: copy }, bodies[nodes[copy].body].name)));
  }
}

// The page's data, and the places in it.
//
// A place is a sheet, at most one of a `node`, a `box` and an `arrow` that is selected, and `via`: the calls that lead
// to the sheet's function, outermost first. It is written in the address, so that bookmarks work.

const CONTROL = -1;

async function unpacked(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function addressOf({ node, sheet, box, arrow, via = [] }) {
  const fields = Object.entries(node === undefined ? { sheet, box, arrow } : { node });
  const parts = fields.filter(([, value]) => value !== undefined).map((field) => field.join("="));
  return `#${[...parts, ...(via.length ? [`via=${via}`] : [])].join("&")}`;
}

const link = (place, ...text) => element("a", { href: addressOf(place) }, ...text);

class Model {
  constructor(data) {
    Object.assign(this, data);
    this.callers = this.bodies.map(() => []);
    this.boundaries = this.bodies.map(() => ({ argument: [], result: [], "must run": [] }));
    this.copies = new Map(); // A stored node's first copy in a signature's picture.
    this.nodes.forEach((node, index) => {
      if (node.stored !== undefined && !this.copies.has(node.stored)) this.copies.set(node.stored, index);
      if (node.change === "removed") return;
      for (const { body } of node.calls ?? []) if (this.callers[body].at(-1) !== index) this.callers[body].push(index);
      if (node.boundary) this.boundaries[node.body][node.boundary[0]][node.boundary[1] ?? 0] = index;
    });
  }

  readersOf(index) {
    if (!this.readers) {
      this.readers = this.nodes.map(() => []);
      this.nodes.forEach((node, reader) => {
        for (const [source, port, slot, change] of node.inputs) {
          if (typeof source === "number") this.readers[source].push([reader, port, slot, change]);
        }
      });
    }
    return [...this.readers[index], ...(this.nodes[index].beyond ?? [])];
  }

  endsOf(index) {
    return (this.bodies[this.nodes[index].body].ends ?? []).filter((end) => end.node === index);
  }

  // The shortest way from a top-level graph to a function, for a place that was not reached through its calls.
  pathTo(body) {
    const paths = new Map([[body, []]]);
    for (const [inner, path] of paths) {
      if (inner === 0 || this.bodies[inner].kind !== "function") return path;
      for (const call of this.callers[inner]) {
        const outer = this.nodes[call].body;
        if (!paths.has(outer)) paths.set(outer, [call, ...path]);
      }
    }
    return [];
  }

  // Anything in an address that this page lacks is ignored.
  placeAt(address) {
    const fields = new URLSearchParams(address.slice(1));
    const among = (list, text) => (/^\d+$/.test(text) && Number(text) < list.length ? Number(text) : undefined);
    const node = among(this.nodes, fields.get("node"));
    const sheet = among(this.sheets, fields.get("sheet")) ?? 0;
    const body = node === undefined ? this.sheets[sheet].body : this.nodes[node].body;
    const given = (fields.get("via") ?? "").split(",").map((text) => among(this.nodes, text));
    const leadsOn = (call, at) =>
      this.nodes[call]?.calls?.some((site) => site.body === (this.nodes[given[at + 1]]?.body ?? body));
    const via = given.every(leadsOn) ? [...this.pathTo(this.nodes[given[0]].body), ...given] : this.pathTo(body);
    if (node !== undefined) {
      // The nearest caller that is drawn stands in for a function that is not.
      const [home] = [node, ...via.toReversed()].map((each) => this.nodes[each].home).filter(Boolean);
      return { node, sheet: home?.[0] ?? 0, box: home?.[1], via, body };
    }
    const { boxes, arrows } = this.sheets[sheet];
    return { sheet, box: among(boxes, fields.get("box")), arrow: among(arrows, fields.get("arrow")), via, body };
  }

  // One level up, with what leads back down selected.
  above({ sheet, via, body }) {
    const { parent } = this.sheets[sheet];
    if (this.sheets[sheet].body === body && parent !== null) {
      return { sheet: parent, box: this.sheets[parent].boxes.findIndex((box) => box.opens === sheet), via };
    }
    if (via.length) return { node: via.at(-1), via: via.slice(0, -1) };
    return body === 0 ? null : { sheet: 0 };
  }

  // Each step is a text and a place.
  trail({ sheet, via, body }) {
    const steps = [[this.title, { sheet: 0 }]];
    const stops = via.map((call) => [this.nodes[call].body, this.nodes[call].home?.[0]]);
    [...stops, [body, this.sheets[sheet].body === body ? sheet : undefined]].forEach(([inner, last], depth) => {
      const { name, kind, sheet: top } = this.bodies[inner];
      const calls = via.slice(0, depth);
      const isNamed = inner > 0 || kind === "function" || this.signatures.length > 1;
      if (isNamed) steps.push([name, top === null ? null : { sheet: top, via: calls }]);
      const groups = [];
      for (let at = last ?? top; at !== top; at = this.sheets[at].parent) groups.unshift(at);
      steps.push(...groups.map((at) => [this.sheets[at].name, { sheet: at, via: calls }]));
    });
    return steps;
  }

  // What a call passes for an argument, as one of its inputs.
  passed(call, argument) {
    const { body, boundary } = this.nodes[argument];
    const site = this.nodes[call].calls.find((each) => each.body === body);
    const slot = site.start + boundary[1] - site.first;
    return slot >= site.start && slot < site.stop ? this.nodes[call].inputs.find((input) => input[2] === slot) : undefined;
  }

  // The name that the commands take for a tensor. An argument has none, but what a plain call passes for it has.
  tensorName(index, port, via) {
    const node = this.nodes[index];
    if (typeof index === "string") return `${index}:${port}`;
    if (!node.boundary) return `${node.reference ?? node.name}:${port}`;
    const site = via.length && this.nodes[via.at(-1)].calls.find((each) => each.body === node.body);
    const input = site && !["cond", "body"].includes(site.role) && this.passed(via.at(-1), index);
    return input ? this.tensorName(input[0], input[1], via.slice(0, -1)) : null;
  }

  // The constant or variable whose value a tensor is, through the reads that a box hides. Else the node itself.
  origin(index) {
    while (this.nodes[index]?.host !== undefined && this.nodes[index].inputs.length) index = this.nodes[index].inputs[0][0];
    return index;
  }
}

// The values of a constant or a variable.

function histogram(bins, { min, max }) {
  const tallest = Math.max(...bins);
  const edge = (at) => (Number(min) + ((max - min) * at) / bins.length).toPrecision(3);
  const bars = bins.map((count, at) => {
    const bar = element("div", { title: `${edge(at)} to ${edge(at + 1)}: ${number(count)}` });
    bar.style.height = count ? `max(1px, ${(100 * count) / tallest}%)` : "0";
    return bar;
  });
  const chart = element("div", { className: "histogram", role: "img", ariaLabel: "Histogram of the values" }, bars);
  return [chart, element("div", { className: "axis faint" }, span(min), span(max))];
}

function weightView({ problem, values, size, figures = {}, bins }) {
  if (problem) return element("div", { className: "weight faint" }, `No values: ${problem}.`);
  const isConstant = figures.min !== undefined && figures.min === figures.max && !bins && !figures["not finite"];
  const rest = size > values.length ? `, … (${number(size)} in all)` : "";
  const text = isConstant ? `All ${number(size)} are ${values[0]}.` : values.join(", ") + rest || "Empty.";
  const told = Object.entries(isConstant ? {} : figures).filter(([name]) => !bins || !["min", "max"].includes(name));
  return element(
    "div",
    { className: "weight" },
    bins && histogram(bins, figures),
    told.length > 0 && element("div", {}, told.map((figure) => figure.join(" ")).join(" · ")),
    element("div", { className: "values faint" }, text),
  );
}

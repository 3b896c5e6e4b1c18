// Making elements. Strings only ever become text nodes.

const ROWS_AT_ONCE = 100;

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

const span = (...children) => element("span", {}, ...children);
const faint = (...children) => element("span", { className: "faint" }, ...children);
const paragraph = (...children) => element("p", {}, ...children);
const row = (...cells) => element("div", { className: "row" }, ...cells.map((cell) => span(cell)));
const button = (text, onclick, properties) => element("button", { onclick, ...properties }, text);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function section(title, entries, toRow, atOnce = ROWS_AT_ONCE) {
  if (!entries.length) return null;
  let shown = 0;
  const showMore = (count) => {
    const next = entries.slice(shown, shown + count);
    more.before(...next.flatMap((entry, at) => toRow(entry, shown + at)).filter(Boolean));
    shown += next.length;
    more.textContent = shown ? `and ${number(entries.length - shown)} more` : `Show ${number(entries.length)}`;
    if (shown === entries.length) more.remove();
  };
  const more = button("", () => showMore(ROWS_AT_ONCE));
  const made = element("section", {}, element("h3", {}, title), more);
  showMore(atOnce);
  return made;
}

function copyable(text) {
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code); // Where the clipboard is out of reach, Ctrl+C is all that is left to do.
    await navigator.clipboard?.writeText(text).then(() => (copy.textContent = "Copied"), () => {});
  });
  const code = element("code", {}, text);
  return span(code, " ", copy);
}

// Builds the page's elements. Strings always become text nodes, so no name is parsed as markup.
"use strict";

const getById = (id) => document.getElementById(id);

/** `createElement("td.number", {title: "…"}, child, …)`. Falsy children are omitted. */
function createElement(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = ["svg", "polyline"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const formatNumber = (value) =>
  value.toLocaleString("en", value >= 99.95
    ? { maximumFractionDigits: 0 }
    : { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

const TIME_UNITS = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
const selectTimeUnit = (time) => TIME_UNITS.find(([, scale]) => time >= scale) ?? TIME_UNITS.at(-1);

function formatDuration(time) {
  const [unit, scale] = selectTimeUnit(time);
  return `${formatNumber(time / scale)} ${unit}`;
}

const isFailedStatus = (status) => ["fail", "crash", "timeout"].includes(status);

const getCaseUrl = (series) => `#${new URLSearchParams({ case: series.name })}`;

const createCaseLink = (series) => [
  createElement("a", { href: getCaseUrl(series) }, series.title),
  createElement("small", {}, formatSettings(series)),
];

const formatSettings = (series) =>
  series.settings + (index.machines.length > 1 ? ` @${series.machine.name}` : "");

const createStatusBadge = ({ status }) =>
  createElement(`span.badge.${status ?? "absent"}`, {}, index.statusLabels[status] ?? "Not in this run");

const createChangeLabel = ({ ratio, ratioText, state }) =>
  createElement(`span.change.${state}`, {}, `${ratio > 1 ? "▲" : "▼"} ${ratioText}`);

const createCommandBox = (command) =>
  command && createElement("div.command", {},
    createElement("span", {}, "Reproduce"), createElement("pre", {}, command), createElement("button", {}, "Copy"));

const createFieldList = (fields) =>
  createElement("dl.fields", {},
    fields.flatMap(([label, text]) => [createElement("dt", {}, label), createElement("dd", {}, text)]));

/** Appends the first page of `items` to `parent`, and another on each click of `button`. */
function paginateItems(parent, button, items, pageSizes, renderItem) {
  let shownCount = 0;
  function showNextPage() {
    const page = items.slice(shownCount, shownCount + (shownCount ? pageSizes.next : pageSizes.first));
    parent.append(...page.map((item, offset) => renderItem(item, shownCount + offset)));
    shownCount += page.length;
    button.hidden = shownCount === items.length;
    button.textContent = `Show more (${(items.length - shownCount).toLocaleString("en")} left)`;
  }
  parent.replaceChildren();
  button.onclick = showNextPage;
  showNextPage();
}

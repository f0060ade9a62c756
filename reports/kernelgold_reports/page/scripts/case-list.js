// The searchable, sortable list of cases.
"use strict";

const isFailing = (series) => isFailedStatus(series.status);
const hasRegressed = (series) => ["confirmed", "provisional"].includes(series.change?.state);

const FILTERS = {
  "": () => true,
  failing: isFailing,
  regressed: hasRegressed,
  changed: (series) => series.change,
  unsupported: (series) => series.status === "unsupported",
};

/** A lower rank sorts first. */
const getStatusRank = (series) =>
  [isFailing(series), hasRegressed(series), series.status === "pass", series.status, true].findIndex(Boolean);

function createSparkline({ sparkline }) {
  if (sparkline.length < 2) return "";
  const points = [...sparkline].map((letter, run) => `${run},${"z".charCodeAt(0) - letter.charCodeAt(0)}`);
  return createElement("svg.sparkline", { viewBox: `0 0 ${sparkline.length - 1} 25`, preserveAspectRatio: "none" },
    createElement("polyline", { points: points.join(" ") }));
}

const defineNumberColumn = (title, field, formatter) => ({
  title,
  isNumeric: true,
  getSortKey: (series) => series[field],
  renderCell: (series) => field in series && formatter(series[field]),
});

const COLUMNS = [
  { title: "Name", getSortKey: (series) => series.name, renderCell: createCaseLink },
  { title: "Status", getSortKey: getStatusRank, renderCell: createStatusBadge },
  defineNumberColumn("Time", "time", formatDuration),
  defineNumberColumn("GFLOP/s", "gflops", formatNumber),
  defineNumberColumn("Error, rms", "error", formatNumber),
  { title: "Recent times", renderCell: createSparkline, isVisible: allSeries.some((series) => series.sparkline.length > 1) },
  {
    title: "Last change",
    isNumeric: true,
    getSortKey: (series) => series.change?.ratio,
    renderCell: ({ change }) => change && [
      createChangeLabel(change),
      createElement("small", {}, change.label.toLowerCase()),
    ],
  },
].filter(({ getSortKey, isVisible }) => isVisible ?? allSeries.some((series) => getSortKey(series) !== undefined));

const sortOrder = { column: COLUMNS[1], descending: false };
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** A term matches anywhere; `op=`, `engine=`, `setting=` and `finding=` match exact values. */
function parseSearchTerm(term) {
  const [, field, value] = term.match(/^(op|engine|setting|finding)=(.*)/) ?? [];
  if (field === "setting") return (series) => series.settings.split(" ").includes(value);
  if (field === "finding") {
    const members = new Set(index.findings[value]?.members?.map((seriesIndex) => allSeries[seriesIndex]));
    return (series) => members.has(series);
  }
  if (field) return (series) => series[field] === value;
  const lowered = term.toLowerCase();
  return (series) => `${series.name} ${series.op}`.toLowerCase().includes(lowered);
}

function compareSeries(a, b) {
  const [left, right] = [a, b].map(sortOrder.column.getSortKey);
  // Rows without a value sort last in both directions.
  if (left === undefined || right === undefined) return (left === undefined) - (right === undefined);
  const order = typeof left === "string" ? compareNames(left, right) : left - right;
  return sortOrder.descending ? -order : order;
}

function createHeaderCell(column) {
  const cell = createElement(column.isNumeric ? "th.number" : "th", {});
  if (column === sortOrder.column) cell.ariaSort = sortOrder.descending ? "descending" : "ascending";
  const button = createElement("button", {}, column.title);
  button.onclick = () => {
    sortOrder.descending = column === sortOrder.column ? !sortOrder.descending : Boolean(column.isNumeric);
    sortOrder.column = column;
    showCases();
    getById("case-table").querySelector("[aria-sort] button").focus();
  };
  cell.append(column.getSortKey ? button : column.title);
  return cell;
}

const createCaseRow = (series) =>
  createElement("tr", {}, COLUMNS.map(({ isNumeric, renderCell }) =>
    createElement(isNumeric ? "td.number" : "td", {}, renderCell(series))));

function showCases() {
  const predicates = [FILTERS[getById("filter").value], ...getById("search").value.split(/\s+/).map(parseSearchTerm)];
  const matches = allSeries.filter((series) => predicates.every((predicate) => predicate(series))).sort(compareSeries);
  const [matchCount, totalCount] = [matches, allSeries].map(({ length }) => length.toLocaleString("en"));
  getById("case-count").textContent = matchCount === totalCount ? totalCount : `${matchCount} of ${totalCount}`;
  const table = getById("case-table");
  table.tHead.replaceChildren(createElement("tr", {}, COLUMNS.map(createHeaderCell)));
  paginateItems(table.tBodies[0], getById("more-cases"), matches, { first: 25, next: 200 }, createCaseRow);
}

// The page of one case: its trends, its changes, and the same problem on other engines.
"use strict";

const createSection = (title, hint, ...content) =>
  createElement("section", {}, createElement("h2", {}, title), hint && createElement("p.hint", {}, hint), ...content);

function createTrendCard(series, trend, measurement, selector) {
  const node = createElement(selector, { "data-measurement": measurement });
  return createElement("div.card", {}, registerChart(node, () => buildTrendFigure(series, trend, measurement, node.clientWidth)));
}

function formatAccuracyHint({ accuracy }) {
  const limits = accuracy?.rms_limit && accuracy.max_limit
    ? ` It fails above ${formatNumber(accuracy.rms_limit)} (rms) or ${formatNumber(accuracy.max_limit)} (max).`
    : "";
  return `The elements' root mean square and largest error, in units of the rounding to be expected. Lower is better.${limits}`;
}

function createChangeRow(runs, change) {
  const [lastBefore, firstAfter, end] = change.runs;
  return createElement("tr", {},
    createElement("td", {}, createElement(`span.badge.${change.state}`, {}, change.label)),
    createElement("td", {},
      createChangeLabel(change),
      end > firstAfter && ", gradually"),
    createElement("td.number", {}, change.levelsText),
    createElement("td.number", {}, createElement("code", {}, `${runs[lastBefore].label}..${runs[end].label}`)),
    createElement("td.number", {}, runs[firstAfter].timestamp));
}

const createTableCard = (...parts) => createElement("div.card.scroll", {}, createElement("table", {}, ...parts));

async function createCasePage(series) {
  const trend = await loadTrend(series);
  const hasData = (measurement) => trend.points[measurement].some((value) => !Number.isNaN(value));
  const scores = ["error_rms", "error_max"].filter(hasData);
  const siblings = allSeries.filter((other) => other.title === series.title);
  const headerCells = COLUMNS.map(({ isNumeric, title }) => createElement(isNumeric ? "th.number" : "th", {}, title));
  return [
    createElement("p", {}, createElement("a", { href: "#cases" }, "← Back to the list")),
    createElement("h1", {}, series.title),
    createElement("p.meta", {},
      createStatusBadge(series),
      [series.op, series.settings, `on ${series.machine.name}`].filter(Boolean).map((text) => createElement("span", {}, text))),
    createCommandBox(trend.reproduce),
    trend.diagnosis?.length && createElement("div.card", {}, createDiagnosis(trend)),
    hasData("time_ns") && createSection("Time",
      "The band is each run's interval. Shading marks the commits that hold a change, and a hollow point a disturbed run, which may be off the scale. Drag to zoom; double-click to go back or to see all.",
      createTrendCard(series, trend, "time_ns", "div.chart")),
    scores.length && createSection("Accuracy", formatAccuracyHint(trend),
      createElement("div.stack", {}, scores.map((score) => createTrendCard(series, trend, score, "div.chart.short")))),
    trend.changes.length && createSection("Changes", "",
      createTableCard(trend.changes.toSorted((a, b) => b.runs[1] - a.runs[1])
        .map((change) => createChangeRow(series.machine.runs, change)))),
    siblings.length > 1 && createSection("The same problem on every engine", "",
      createTableCard(createElement("thead", {}, createElement("tr", {}, headerCells)),
        createElement("tbody", {}, siblings.map(createCaseRow)))),
    trend.fields?.length && createSection("What the engine declared, and more", "",
      createElement("div.card.split", {}, createFieldList(trend.fields))),
  ].filter(Boolean);
}

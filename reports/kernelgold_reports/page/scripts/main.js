// Initializes the page, and routes on the URL fragment: `#case=NAME`, `#search=WORDS` or a section.
"use strict";

let overviewScroll = 0;

async function routeFragment() {
  const fragment = location.hash;
  const parameters = new URLSearchParams(fragment.slice(1));
  const [overview, detail] = [getById("overview"), getById("detail")];
  const wasDetailVisible = overview.hidden;
  if (parameters.has("case")) {
    if (!wasDetailVisible) overviewScroll = scrollY;
    const series = seriesByName.get(parameters.get("case"));
    const content = series ? await createCasePage(series) : [createElement("h1", {}, "This report has no such case")];
    if (fragment !== location.hash) return;
    for (const plot of detail.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
    detail.replaceChildren(...content);
  }
  overview.hidden = parameters.has("case");
  detail.hidden = !overview.hidden;
  if (overview.hidden) return scrollTo(0, 0);

  if (parameters.has("search")) {
    getById("search").value = parameters.get("search");
    getById("filter").value = "";
    showCases();
  }
  const target = getById(parameters.has("search") ? "cases" : fragment.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  if (target) target.scrollIntoView();
  else if (wasDetailVisible) scrollTo(0, overviewScroll);
}

function showOverviewCharts() {
  for (const node of document.querySelectorAll("[data-trend]")) {
    const { trend, measurement, run } = node.dataset;
    const series = seriesByName.get(trend);
    registerChart(node, async () => buildTrendFigure(series, await loadTrend(series), measurement, node.clientWidth, Number(run)));
  }
  for (const node of document.querySelectorAll("[data-overall]")) {
    registerChart(node, () => buildOverallFigure(Number(node.dataset.overall), node.clientWidth));
  }
  const rooflineSeries = allSeries.filter((series) => series.gflops);
  const roofline = document.querySelector("[data-roofline]");
  if (roofline && rooflineSeries.length) registerChart(roofline, () => buildRooflineFigure(rooflineSeries));
  else getById("roofline")?.remove();
}

// The text is also selected, because the clipboard API is unavailable over plain HTTP.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent);
});

getById("search").oninput = getById("filter").onchange = showCases;
addEventListener("hashchange", routeFragment);
showFailures();
showCases();
showOverviewCharts();
routeFragment();

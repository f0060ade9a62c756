// Renders a failure's diagnosis, heat map and command, on the overview and on the case page.
"use strict";

const createDiagnosis = ({ diagnosis, heatMap }) =>
  createElement("div.split", {},
    createFieldList(diagnosis),
    heatMap?.values && createElement("figure", {},
      createElement("figcaption", {}, "Where the output is wrong"),
      registerChart(createElement("div.chart.short", {}), () => buildHeatMapFigure(heatMap))));

function createFailureCard([name, sinceText], failureIndex) {
  const series = seriesByName.get(name);
  const card = createElement("details.card.failure", {},
    createElement("summary", {},
      createStatusBadge(series),
      createElement("span.title", {}, ...createCaseLink(series).flatMap((part) => [part, " "])),
      createElement("span.location", {}, sinceText)));
  card.addEventListener("toggle", async () => {
    const trend = await loadTrend(series);
    card.append(createDiagnosis(trend), createCommandBox(trend.reproduce));
  }, { once: true });
  card.open = failureIndex === 0;
  return card;
}

function showFailures() {
  if (!index.failures.length) return;
  paginateItems(getById("failure-list"), getById("more-failures"), index.failures, { first: 5, next: 50 }, createFailureCard);
}

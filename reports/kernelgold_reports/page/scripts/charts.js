// Builds all charts. Plotly is 5 MB, so it is loaded only once a chart scrolls into view.
"use strict";

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "star"];
const STATE_COLOURS = { confirmed: "error", provisional: "warning", better: "success" };
const STATE_SYMBOLS = {
  confirmed: "triangle-up", provisional: "triangle-up-open", better: "triangle-down", machine: "square-open",
};

const getColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const getSeriesColour = (traceIndex) => getColour("series").split(" ")[traceIndex % SYMBOLS.length];
const getStateColour = (state) => getColour(STATE_COLOURS[state] ?? "muted");

/** Plotly parses tags and entities in all text. */
const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// A script added before the load event would delay that event.
const pageLoaded = new Promise((resolve) => addEventListener("load", () => setTimeout(resolve)));
const figureBuilders = new WeakMap();
const visibilityObserver = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    visibilityObserver.unobserve(target);
    drawChart(target);
  }
});

/** Plots the data and layout that `buildFigure()` returns in `node`, once `node` is visible. */
function registerChart(node, buildFigure) {
  figureBuilders.set(node, buildFigure);
  visibilityObserver.observe(node);
  return node;
}

async function drawChart(node) {
  await pageLoaded;
  const [{ data, layout }] = await Promise.all([figureBuilders.get(node)(), loadScript("plotly.min")]);
  const axis = { gridcolor: getColour("line"), linecolor: getColour("line"), zeroline: false, automargin: true };
  await Plotly.newPlot(node, data, {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: getColour("muted") },
    hoverlabel: { bgcolor: getColour("card"), bordercolor: getColour("muted"), font: { color: getColour("text") } },
    margin: { l: 10, r: 44, t: 24, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  }, { responsive: true, displayModeBar: false });
  node.on("plotly_click", ({ points: [{ customdata }] }) => {
    if (customdata) location.hash = customdata;
  });
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const node of document.querySelectorAll(".js-plotly-plot")) visibilityObserver.observe(node);
});

const formatRun = (run) =>
  escapeHtml(`${run.label} ${run.branch}`) + `<br>${run.timestamp}` + (run.disturbed ? "<br>Disturbed, and set aside" : "");

/** Runs are evenly spaced and labelled by commit, for use with `git bisect`. */
function buildRunAxis(runs, first, last, width) {
  const step = Math.ceil((last - first + 1) / Math.max(2, Math.floor(width / 130)));
  const tickvals = runs.map((_, run) => run).filter((run) => (last - run) % step === 0);
  const margin = Math.max(0.5, (last - first) / 50);
  return {
    tickvals,
    ticktext: tickvals.map((run) => `${escapeHtml(runs[run].tick)}<br>${runs[run].timestamp.slice(0, 10)}`),
    tickangle: 0,
    ticklabeloverflow: "allow",
    showgrid: false,
    ticks: "outside",
    tickcolor: getColour("line"),
    range: [first - margin, last + margin],
  };
}

/** Returns a log axis, or a linear one that spans at least 20% so that noise is not magnified. */
function buildValueAxis(values, title) {
  const low = Math.min(...values);
  const high = Math.max(...values);
  if (low > 0 && high > 10 * low) return { title: { text: title }, type: "log", minorloglabels: "complete" };
  const halfRange = Math.max((high - low) * 0.62, high * 0.1) || 1;
  const centre = (low + high) / 2;
  return { title: { text: title }, range: [Math.max(0, centre - halfRange), centre + halfRange] };
}

/** Plots one measurement of one series, limited to the runs around `focusRun` if it is set. */
function buildTrendFigure(series, trend, measurement, width, focusRun) {
  const { runs } = series.machine;
  const { points } = trend;
  const isTime = measurement === "time_ns";
  const x = runs.map((_, run) => run).filter((run) => !Number.isNaN(points[measurement][run]));
  const [unit, scale] = isTime ? selectTimeUnit(Math.min(...x.map((run) => points.time_ns[run]))) : ["", 1];
  const getScaled = (plane, columns) => columns.map((run) => points[plane][run] / scale);
  const formatter = isTime ? formatDuration : formatNumber;
  const lineColour = getSeriesColour(0);
  const first = Math.max(x[0], focusRun ? focusRun - 40 : 0);
  const last = Math.min(runs.length - 1, focusRun ? focusRun + 40 : Infinity);
  const visible = x.filter((run) => run >= first && run <= last);

  const isUndisturbed = (run) => !(isTime && runs[run].disturbed);
  const hasInterval = (run) => isTime && points.low_ns[run] > 0 && points.high_ns[run] > 0;
  const formatInterval = (run) =>
    hasInterval(run) ? ` (${formatDuration(points.low_ns[run])} to ${formatDuration(points.high_ns[run])})` : "";
  const buildTrace = (columns) => ({
    x: columns,
    y: getScaled(measurement, columns),
    text: columns.map((run) => `<b>${formatter(points[measurement][run])}</b>${formatInterval(run)}<br>${formatRun(runs[run])}`),
    hoverinfo: "text",
  });
  const intervalRuns = x.filter(isUndisturbed).filter(hasInterval);
  const band = { x: intervalRuns, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const marker = { color: lineColour, size: visible.length > 120 ? 3 : 5 };
  const data = [
    { ...band, y: getScaled("low_ns", intervalRuns) },
    { ...band, y: getScaled("high_ns", intervalRuns), fill: "tonexty", fillcolor: `${lineColour}30` },
    { ...buildTrace(x.filter(isUndisturbed)), name: measurement, mode: "lines+markers", line: { color: lineColour, width: 1.5 }, marker },
    { ...buildTrace(x.filter((run) => !isUndisturbed(run))), mode: "markers", marker: { ...marker, size: 6, symbol: "circle-open" } },
  ];

  const changes = trend.changes
    .filter((change) => (change.measurement === "time_ns") === isTime)
    .filter((change) => !focusRun || change.state !== "machine" || change.runs[1] === focusRun);
  const labelWidthInRuns = (130 * (last - first)) / width;
  const canFitLabel = (change) => change.state !== "machine" && changes.every((other) =>
    other === change || other.state === "machine" || Math.abs(other.runs[1] - change.runs[1]) > labelWidthInRuns);
  const marks = [
    ...changes.map((change) => buildChangeMark(change, change.runs[1] === focusRun || canFitLabel(change))),
    ...buildEventMarks(points),
  ];
  const title = isTime ? `time, ${unit}` : `error, ${measurement.slice("error_".length)}`;
  // Disturbed runs are excluded from the y range, because they would compress the other points.
  const rangeRuns = visible.filter((run) => isUndisturbed(run) || run === focusRun || run === x.at(-1));
  return {
    data,
    layout: {
      showlegend: false,
      hovermode: "x",
      xaxis: buildRunAxis(runs, first, last, width),
      yaxis: buildValueAxis(getScaled(measurement, rangeRuns.length ? rangeRuns : visible), title),
      shapes: marks.map((mark) => mark.shape).filter(Boolean),
      annotations: marks.map((mark) => mark.label),
    },
  };
}

/** Shades the range of commits that may contain `change`. */
function buildChangeMark(change, showLabel) {
  const [lastBefore, firstAfter, end, earliest, latest] = change.runs;
  const [x0, x1] = end > firstAfter ? [lastBefore, end] : [Math.min(lastBefore, earliest - 1), latest];
  const color = getStateColour(change.state);
  const sign = change.ratio > 1 ? "▲" : "▼";
  return {
    shape: { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: color, opacity: 0.14, line: { width: 0 }, layer: "below" },
    label: {
      x: (x0 + x1) / 2, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, font: { color },
      bgcolor: showLabel ? getColour("card") : undefined,
      text: showLabel ? `<b>${sign} ${change.ratioText}</b>` : sign,
      hovertext: `${change.label}: ${change.ratioText}`,
    },
  };
}

function buildEventMarks(points) {
  const bottomLabel = { yref: "paper", y: 0, yanchor: "bottom", showarrow: false };
  return points.status.flatMap((code, x) => {
    const status = index.statuses[code];
    const marks = [];
    if (isFailedStatus(status)) {
      marks.push({ label: { ...bottomLabel, x, text: "✕", hovertext: index.statusLabels[status], font: { color: getColour("error") } } });
    }
    if (points.new_golden[x]) {
      const line = { dash: "dot", width: 1, color: getColour("muted") };
      marks.push({
        shape: { type: "line", x0: x - 0.5, x1: x - 0.5, yref: "paper", y0: 0, y1: 1, line },
        label: { ...bottomLabel, x: x - 0.5, xanchor: "within limit", text: "new golden" },
      });
    }
    return marks;
  });
}

function buildOverallFigure(machineIndex, width) {
  const { runs, overall } = index.machines[machineIndex];
  const data = Object.entries(overall).map(([name, y], traceIndex) => ({
    name: escapeHtml(name),
    y,
    text: runs.map(formatRun),
    hovertemplate: "<b>%{y:.1f}%</b> %{fullData.name}<br>%{text}<extra></extra>",
    connectgaps: true,
    ...(name === "calibration"
      ? { mode: "lines", line: { color: getColour("muted"), width: 1.2, dash: "dot" } }
      : {
        mode: "lines+markers",
        line: { color: getSeriesColour(traceIndex), width: 1.6 },
        marker: { size: runs.length > 120 ? 3 : 5, symbol: SYMBOLS[traceIndex % SYMBOLS.length] },
      }),
  }));
  const findings = index.findings
    .map((finding, findingIndex) => ({ ...finding, findingIndex }))
    .filter((finding) => finding.machineIndex === machineIndex)
    .reverse();
  data.push({
    x: findings.map((finding) => finding.run),
    y: findings.map(() => 0),
    yaxis: "y2",
    text: findings.map((finding) => `${escapeHtml(finding.text)}<br>${formatRun(runs[finding.run])}`),
    customdata: findings.map((finding) => `finding-${finding.findingIndex}`),
    hoverinfo: "text",
    mode: "markers",
    showlegend: false,
    marker: {
      size: 10,
      color: findings.map((finding) => getStateColour(finding.state)),
      symbol: findings.map((finding) => STATE_SYMBOLS[finding.state] ?? "circle-open"),
    },
  });
  const shade = { type: "rect", yref: "y domain", y0: 0, y1: 1, fillcolor: getColour("muted"), opacity: 0.13, line: { width: 0 } };
  const shapes = runs
    .flatMap(({ disturbed }, x) => (disturbed ? { ...shade, x0: x - 0.5, x1: x + 0.5 } : []))
    .map((shape, shapeIndex) => ({ ...shape, name: "disturbed run, set aside", showlegend: shapeIndex === 0 }));
  const isUndisturbed = (value, run) => value !== null && (!runs[run].disturbed || run === runs.length - 1);
  const values = [100, ...Object.values(overall).flatMap((trend) => trend.filter(isUndisturbed))];
  return {
    data,
    layout: {
      showlegend: true,
      shapes,
      xaxis: buildRunAxis(runs, 0, runs.length - 1, width),
      yaxis: { ...buildValueAxis(values, ""), ticksuffix: "%", domain: [0, 0.92] },
      yaxis2: { domain: [0.92, 1], visible: false, fixedrange: true },
    },
  };
}

function buildRooflineFigure(rooflineSeries) {
  const engines = [...new Set(rooflineSeries.map((series) => series.engine))].sort();
  const data = engines.map((engine, traceIndex) => {
    const engineSeries = rooflineSeries.filter((series) => series.engine === engine);
    return {
      name: escapeHtml(engine),
      x: engineSeries.map((series) => series.intensity),
      y: engineSeries.map((series) => series.gflops),
      text: engineSeries.map((series) =>
        `<b>${escapeHtml(series.title)}</b><br>${escapeHtml(formatSettings(series))}<br>${formatNumber(series.gflops)} GFLOP/s`),
      customdata: engineSeries.map(getCaseUrl),
      hoverinfo: "text",
      mode: "markers",
      marker: { color: getSeriesColour(traceIndex), symbol: SYMBOLS[traceIndex % SYMBOLS.length], size: 6, opacity: 0.7 },
    };
  });
  const intensities = rooflineSeries.map((series) => series.intensity).sort((a, b) => a - b);
  for (const { name, probes } of index.machines) {
    for (const { threads, multiply_add_gflops: peak, copy_gbps: copy } of probes) {
      if (!(peak && copy)) continue;
      const x = [Math.min(intensities[0], peak / copy) / 1.5, peak / copy, Math.max(intensities.at(-1), peak / copy) * 1.5];
      data.push({
        name: `${escapeHtml(name)}, ${threads}t: ${formatNumber(peak)} GFLOP/s, ${formatNumber(copy)} GB/s`,
        x,
        y: [x[0] * copy, peak, peak],
        mode: "lines",
        line: { color: getColour("text"), width: 1.5 },
        hoverinfo: "name",
      });
    }
  }
  const buildLogAxis = (text) => ({ type: "log", dtick: 1, title: { text } });
  return { data, layout: { showlegend: true, xaxis: buildLogAxis("operations per byte"), yaxis: buildLogAxis("GFLOP/s") } };
}

/** Elements within their limit are blank. The rest are coloured by log10(error / limit). */
function buildHeatMapFigure({ rows = "", columns = "", values = [] }) {
  const getLogRatio = (value) => (typeof value === "number" ? Math.log10(Math.max(value, 1e-3)) : Infinity);
  const top = Math.max(1, ...values.flat().map(getLogRatio).filter(Number.isFinite).map(Math.ceil));
  const bottom = -top / 6;
  const limitPosition = -bottom / (top - bottom);
  const tickvals = [bottom / 2, ...new Set([Math.ceil(top / 2), top])];
  return {
    data: [{
      type: "heatmap",
      z: values.map((row) => row.map((value) => (getLogRatio(value) > 0 ? Math.min(getLogRatio(value), top) : bottom))),
      text: values.map((row) => row.map((value) => (typeof value === "number" ? formatNumber(value) : "not finite"))),
      hovertemplate: "%{y}, %{x}: %{text} × the limit<extra></extra>",
      zmin: bottom,
      zmax: top,
      colorscale: [[0, getColour("line")], [limitPosition, getColour("line")], [limitPosition, "#f5b04c"], [1, "#b3151b"]],
      colorbar: {
        thickness: 10, outlinewidth: 0, tickvals,
        ticktext: tickvals.map((power) => (power < 0 ? "within limit" : `10<sup>${power}</sup> × limit`)),
      },
    }],
    layout: {
      margin: { l: 10, r: 10, t: 6, b: 10 },
      xaxis: { title: { text: escapeHtml(columns) }, showgrid: false },
      yaxis: { title: { text: escapeHtml(rows) }, showgrid: false, autorange: "reversed" },
    },
  };
}

// Reads the index embedded in the page, and loads trends on demand.
"use strict";

const index = JSON.parse(getById("index").textContent);
const allSeries = index.machines.flatMap((machine, machineIndex) =>
  machine.series.map((series, row) => Object.assign(series, { machine, machineIndex, row })));
const seriesByName = new Map(allSeries.map((series) => [series.name, series]));

/** Each trends script registers its chunk here. */
const loadedChunks = {};
const scripts = new Map();

function loadScript(name) {
  if (!scripts.has(name)) {
    scripts.set(name, new Promise((onload, onerror) => {
      const src = `${getById("index").dataset.assetDirectory}/${name}.js`;
      document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
    }));
  }
  return scripts.get(name);
}

async function inflatePoints(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Float32Array(await new Response(stream).arrayBuffer());
}

/** Returns the details of `series`. Its `points` has one array, indexed by run, for each of `index.planes`. */
async function loadTrend(series) {
  const name = `trends-${series.machineIndex}-${Math.floor(series.row / index.seriesPerChunk)}`;
  await loadScript(name);
  const chunk = loadedChunks[name];
  const values = await (chunk.values ??= inflatePoints(chunk.points));
  const row = series.row % index.seriesPerChunk;
  const runCount = series.machine.runs.length;
  const points = Object.fromEntries(index.planes.map((plane, offset) => {
    const start = (row * index.planes.length + offset) * runCount;
    return [plane, Array.from(values.subarray(start, start + runCount))];
  }));
  return { ...chunk.series[row], points };
}

// Fills sweep.html from the data that sweep_page.cc wrote: one metric against one key, with a line
// for each combination of the other keys' values.

const MAX_FAILURES = 12;

const data = JSON.parse(byId('data').textContent);
const isTransport = (key) => /^transport\.kind$/i.test(key);

function linesAgainst(key, metric) {
  const lines = new Map();
  for (const run of data.runs) {
    const others = run.values.flatMap((value, other) => {
      if (other === key) return [];
      return isTransport(data.keys[other]) ? value : `${data.keys[other]}=${value}`;
    });
    const label = others.join(', ') || (isTransport(data.keys[key]) ? metric : data.transport);
    if (!lines.has(label)) lines.set(label, []);
    lines.get(label).push([run.values[key], run.metrics[metric] ?? null]);
  }
  return [...lines].map(([label, points], index) => ({
    label,
    points,
    color: colorOf(index, lines.size),
    pointRadius: 4,
  }));
}

function show() {
  const [key, metric] = [byId('key').selectedIndex, byId('metric').value];
  const lines = linesAgainst(key, metric);
  const labels = [...new Set(data.runs.map((run) => run.values[key]))];
  const scales = {
    x: axis(data.keys[key], {type: 'category', labels, offset: true}),
    y: axis(metric, {min: 0}),
  };
  for (const canvas of byId('chart').querySelectorAll('canvas')) Chart.getChart(canvas).destroy();
  byId('chart').replaceChildren();
  const chart = lineChart(lines, scales, ({x, y}) => `${round(y)} at ${x}`);
  addFigure(byId('chart'), `Simulated ${metric}`, 320, chart);

  byId('figures').replaceChildren();
  const table = add(byId('figures'), 'table');
  addRow(table, 'th', [data.keys[key], ...labels]);
  for (const {label, points} of lines) {
    addRow(table, 'td', [label, ...points.map(([, y]) => y === null ? '-' : round(y))]);
  }
}

const verdict = data.passed ? 'PASSED' : 'FAILED';
document.title = `${data.name}: ${verdict} (simulated)`;
byId('name').textContent = data.name;
byId('verdict').textContent = verdict;
byId('verdict').className = verdict.toLowerCase();
for (const line of data.warnings) add(byId('warnings'), 'li', line);
for (const {values, failure} of data.runs.filter((run) => run.failure).slice(0, MAX_FAILURES)) {
  add(byId('failures'), 'li', `${values.join(', ')}: ${failure}`);
}
for (const metric of data.metrics) add(byId('metric'), 'option', metric);
for (const key of data.keys) add(byId('key'), 'option', key);
byId('metric').value = data.first_metric;
byId('key').selectedIndex = Math.max(data.keys.findIndex((key) => !isTransport(key)), 0);
byId('metric').onchange = show;
byId('key').onchange = show;
show();

// Fills page.html from the data that page.cc wrote.

// Runs share a time axis unless that would squeeze one of them to less than this share of it.
const MIN_SHARE_OF_AXIS = 1 / 8;

const data = JSON.parse(byId('data').textContent);
const runs = data.runs.map((run, index) => ({...run, color: PALETTE[index]}));
const compared = runs.length > 1;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function showVerdict() {
  const verdict = data.passed ? 'PASSED' : 'FAILED';
  document.title = `${data.name}: ${verdict} (simulated)`;
  byId('name').textContent = data.name;
  byId('verdict').textContent = compared ? `mprud ${verdict}` : verdict;
  byId('verdict').className = verdict.toLowerCase();
  byId('setting').textContent = data.setting;
  for (const list of ['failures', 'warnings', 'notes']) {
    for (const line of data[list]) add(byId(list), 'li', line);
  }
  byId('expectations').hidden = data.expectations.length === 0;
  const table = add(byId('expectations'), 'table');
  for (const {holds, metric, value, bounds} of data.expectations) {
    const row = addRow(table, 'td', [holds ? 'ok' : 'MISSED', metric, value, `expected ${bounds}`]);
    row.firstChild.className = holds ? 'passed' : 'failed';
  }
}

function showFigures() {
  if (compared) {
    const table = add(byId('figures'), 'table');
    addRow(table, 'th', ['simulated', ...runs.map((run) => run.transport)]);
    for (const {label, cells} of data.figures) addRow(table, 'td', [label, ...cells]);
    return;
  }
  byId('figures').className = 'tiles';
  for (const {label, cells} of data.figures) {
    const tile = add(byId('figures'), 'div', '', 'tile');
    add(tile, 'b', cells[0]);
    add(tile, 'span', label);
  }
}

// A run that outlasted its payload gets a margin, to show the fault that stopped it.
function ownSpan(run) {
  const length = run.arrived_bytes.length * run.step_us;
  const margin = Math.min(Math.max(run.end_us - run.start_us - length, 0), length / 10);
  return {from: run.start_us, to: run.start_us + length + margin};
}

function jointSpan() {
  const spans = runs.filter((run) => sum(run.arrived_bytes) > 0).map(ownSpan);
  return {from: Math.min(...spans.map((s) => s.from)), to: Math.max(...spans.map((s) => s.to))};
}

function spanOf(run) {
  const [own, joint] = [ownSpan(run), jointSpan()];
  return own.to - own.from >= MIN_SHARE_OF_AXIS * (joint.to - joint.from) ? joint : own;
}

const toGbps = (run, bytes) => 8 * bytes / run.step_us / 1e3;

function ratePoints(run, series) {
  const points = [...series, 0].map(
      (bytes, step) => [run.start_us + step * run.step_us, toGbps(run, bytes)]);
  return [...points, [Math.max(jointSpan().to, points.at(-1)[0]), 0]];
}

function showPaths(flow) {
  for (const canvas of byId('paths').querySelectorAll('canvas')) Chart.getChart(canvas).destroy();
  byId('paths').replaceChildren();
  const routesOf = (run) => run.routes[flow] ?? [];
  const ratesOf = (run) => run.arrived_bytes.map(
      (_, step) => toGbps(run, sum(routesOf(run).map(({bytes}) => bytes[step]))));
  // A route has one colour in all runs.
  const names = [...new Set(runs.flatMap(routesOf).map(({name}) => name))];
  const peak = Math.max(0, ...runs.flatMap(ratesOf));
  for (const run of runs) {
    const routes = routesOf(run);
    const caption = `${run.transport}, ${data.traced_flows[flow]}`;
    if (routes.length === 0) {
      addFigure(byId('paths'), caption, 0, 'No payload of this flow arrived.');
      continue;
    }
    const lines = routes.map(({name, bytes}) => ({
      label: name,
      color: colorOf(names.indexOf(name), names.length),
      points: ratePoints(run, bytes),
    }));
    const span = spanOf(run);
    const words = (lines.length > 1 ? 'by each route, stacked,' : `(${lines[0].label})`) +
        ` in steps of ${showTime(run.step_us)}` +
        (span.to < jointSpan().to ? '; note the shorter time axis' : '');
    addFigure(byId('paths'), `${caption}: payload that arrived ${words}`, compared ? 170 : 240,
              throughputChart(lines, {span, faults: data.faults, peak, stacked: true}));
  }
}

function showThroughput() {
  // A short flow is a sliver, so the page opens on the largest.
  const sizes = data.traced_flows.map(
      (_, flow) => sum((runs[0].routes[flow] ?? []).map(({bytes}) => sum(bytes))));
  const largest = sizes.indexOf(Math.max(...sizes));
  showPaths(largest);
  if (data.flow_count === 1) return;
  const choice = byId('flow');
  choice.hidden = false;
  for (const name of data.traced_flows) add(choice, 'option', name);
  if (data.flow_count > data.traced_flows.length) {
    add(choice, 'option', 'later flows are not traced').disabled = true;
  }
  choice.selectedIndex = largest;
  choice.addEventListener('change', () => showPaths(choice.selectedIndex));

  const lines = runs.filter((run) => sum(run.arrived_bytes) > 0).map((run) => ({
    label: run.transport,
    color: run.color,
    points: ratePoints(run, run.arrived_bytes),
  }));
  addFigure(byId('total'), `All ${data.flow_count} flows together`, 220,
            lines.length ? throughputChart(lines, {span: jointSpan(), faults: data.faults}) :
                           'No payload arrived.');
}

function showFaults() {
  const [summary, list] = byId('faults').children;
  byId('faults').hidden = data.faults.length === 0;
  summary.textContent = `Faults: ${data.fault_count}` +
      (data.fault_count > MAX_FAULT_ROWS ? `; a chart names only ${MAX_FAULT_ROWS}` : '') +
      (data.fault_count > data.faults.length ? ` and marks only ${data.faults.length}` : '');
  for (const {label, when} of data.faults) add(list, 'li', `${label}, ${when}`);
}

function showDistribution(what, key, caption) {
  const lines = runs.map((run) => ({label: run.transport, color: run.color, points: run[key]}));
  const any = lines.some(({points}) => points.length > 0);
  const short = lines.some(({points}) => !(points.at(-1)?.[1] > 100 - 1e-9));
  addFigure(byId('times'), caption + (short ? '; those not delivered keep a curve below 100%' : ''),
            270, any ? distributionChart(lines, what) : `No ${what} were delivered whole.`);
}

function showTimes() {
  showDistribution('messages', 'message_times', 'Messages, from post to delivery');
  if (data.flow_count > 1 && data.long_flows) {
    showDistribution('flows', 'flow_times', 'Flows, from first post to last delivery');
  }
}

function showLinks() {
  const names = data.busiest_links;
  if (names.length === 0) {
    addFigure(byId('links'), `All ${data.link_count} links`, 0, 'No link carried payload.');
    return;
  }
  const groups = runs.map((run) => ({label: run.transport, color: run.color, bars: run.busiest}));
  addFigure(byId('links'), `The busiest ${names.length} of ${data.link_count} links`,
            Math.max(270, 50 + names.length * (7 * runs.length + 9)),
            busiestLinksChart(names, groups));
  if (data.link_count <= 2 * names.length) return;

  const ranked = (run, label, loads, style) => ({
    label: compared ? `${run.transport}, ${label}` : label,
    color: run.color,
    points: [...loads, loads.at(-1)].map((load, rank) => [100 * rank / loads.length, load]),
    ...style,
  });
  const lines = runs.flatMap((run) => [
    ranked(run, 'between switches', run.switch_loads),
    ranked(run, 'of hosts', run.host_loads,
           {borderDash: [3, 3], borderWidth: 1.5, backgroundColor: 'transparent'}),
  ]).filter(({points}) => points.length > 1);
  addFigure(byId('links'), `All ${data.link_count} links; a flat curve is an even load`, 270,
            rankedLoadChart(lines));
}

showVerdict();
showFigures();
showThroughput();
showFaults();
showTimes();
showLinks();

// The kinds of chart, on Chart.js. Each function returns a chart's configuration. Times are in
// microseconds, and a line is {label, color, points} with points as [x, y].

'use strict';

const PALETTE =
    ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#d55e00', '#8c8c3a', '#6b6b8d'];
const FAULT_COLOR = '#b3261e';
const FAULT_ROW_HEIGHT = 17;
const MAX_FAULT_ROWS = 6;

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.locale = 'en-US';
Chart.defaults.color = '#52606d';
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.elements.point.radius = 0;
Chart.defaults.elements.line.borderWidth = 2;
Chart.defaults.plugins.legend.position = 'bottom';
Chart.defaults.plugins.legend.labels.boxWidth = 14;

// Neighbours differ in lightness too, so that 64 thin bands stay apart.
function colorOf(index, count) {
  if (count <= PALETTE.length) return PALETTE[index];
  return `hsl(${Math.round(210 + 300 * index / count) % 360}, 55%, ${index % 2 ? 66 : 46}%)`;
}

const round = (number, digits = 4) => Number(number.toPrecision(digits));

function showTime(time, digits) {
  if (time === 0) return '0';
  const [size, unit] = time >= 1e6 ? [1e6, 's'] : time >= 1e3 ? [1e3, 'ms'] : [1, 'us'];
  return `${round(time / size, digits)} ${unit}`;
}

const axis = (text, more) => ({type: 'linear', title: {display: true, text}, ...more});
const percentAxis = (text, more) =>
    axis(text, {min: 0, max: 100, ticks: {callback: (value) => `${value}%`}, ...more});

function lineChart(lines, scales, describe) {
  const datasets = lines.map(({label, color, points, ...style}) => ({
    label,
    data: points.map(([x, y]) => ({x, y})),
    borderColor: color,
    backgroundColor: color,
    ...style,
  }));
  const label = ({dataset, raw}) => `${dataset.label}: ${describe(raw)}`;
  return {
    type: 'line',
    data: {datasets},
    options: {
      scales,
      interaction: {mode: 'nearest', intersect: false},
      plugins: {
        legend: {display: lines.length > 1 && lines.length <= 2 * PALETTE.length},
        tooltip: {callbacks: {title: () => '', label}},
      },
    },
  };
}

// A labelled bar above the plot for each of the first faults, and lines down from its ends.
function faultMarks(faults) {
  return {
    id: 'faults',
    afterDatasetsDraw({ctx, chartArea: area, scales: {x}}) {
      ctx.save();
      ctx.font = `12px ${Chart.defaults.font.family}`;
      ctx.textBaseline = 'middle';
      ctx.strokeStyle = FAULT_COLOR;
      ctx.setLineDash([4, 3]);
      faults.forEach(({from, to, label}, row) => {
        const named = row < MAX_FAULT_ROWS;
        const top = named ? row * FAULT_ROW_HEIGHT + 2 : area.top;
        for (const edge of [from, to].filter((time) => time > x.min && time < x.max)) {
          ctx.beginPath();
          ctx.moveTo(x.getPixelForValue(edge), top);
          ctx.lineTo(x.getPixelForValue(edge), area.bottom);
          ctx.stroke();
        }
        if (!named) return;
        const left = x.getPixelForValue(Math.max(from, x.min));
        const right = x.getPixelForValue(Math.min(to, x.max));
        ctx.fillStyle = '#fad4d0';
        ctx.fillRect(left, top, Math.max(right - left, 2), FAULT_ROW_HEIGHT - 2);
        ctx.fillStyle = FAULT_COLOR;
        const start = Math.min(left + 5, area.right - ctx.measureText(label).width);
        ctx.fillText(label, Math.max(start, 0), top + FAULT_ROW_HEIGHT / 2);
      });
      ctx.restore();
    },
  };
}

// Gb/s from `span.from` to `span.to`. Where that is late and short, ticks count from its start, as
// they would otherwise all read "2 s".
function throughputChart(lines, {span, faults, peak, stacked}) {
  const origin = span.from > span.to - span.from ? span.from : 0;
  const marks =
      faults.map(({at_us, until_us, label}) => ({from: at_us, to: until_us ?? Infinity, label}))
          .filter(({from, to}) => from <= span.to && to >= span.from)
          .map(({from, to, label}) => ({from: from - origin, to: to - origin, label}));
  const styled = lines.map((line, index) => ({
    ...line,
    points: line.points.map(([time, gbps]) => [time - origin, gbps]),
    stepped: true,
    ...(stacked && {fill: index === 0 ? 'origin' : '-1', borderWidth: 0}),
  }));
  const x = axis(origin ? `time after ${showTime(origin, 10)}` : 'time', {
    min: span.from - origin,
    max: span.to - origin,
    ticks: {callback: (time) => showTime(time), maxRotation: 0, includeBounds: false},
  });
  const y = axis('Gb/s', {min: 0, suggestedMax: peak, stacked});
  const chart = lineChart(styled, {x, y}, (at) => `${round(at.y)} Gb/s at ${showTime(at.x)}`);
  chart.options.layout =
      {padding: {top: Math.min(marks.length, MAX_FAULT_ROWS) * FAULT_ROW_HEIGHT}};
  chart.plugins = [faultMarks(marks)];
  return chart;
}

// Chart.js would label a logarithmic axis at uneven places.
function logarithmicAxis(least, most) {
  const multiples = most > 1e4 * least ? [1] : [1, 3];
  const values = [];
  for (let decade = 10 ** Math.floor(Math.log10(least)); decade < 10 * most; decade *= 10) {
    values.push(...multiples.map((multiple) => multiple * decade));
  }
  const min = values.filter((value) => value <= least).pop() ?? least;
  const max = values.find((value) => value >= most);
  const ticks = values.filter((value) => value >= min && value <= max).map((value) => ({value}));
  return {type: 'logarithmic', min, max, afterBuildTicks: (scale) => scale.ticks = ticks};
}

function distributionChart(lines, what) {
  const times = lines.flatMap(({points}) => points.map(([time]) => time));
  const [least, most] = [Math.min(...times), Math.max(...times)];
  const x = axis('completion time', {
    ...(least > 0 && most > 30 * least ? logarithmicAxis(least, most) : {min: 0, grace: '2%'}),
    ticks: {callback: (time) => showTime(time), maxRotation: 0, maxTicksLimit: 10},
  });
  // Later lines lie beneath, and are wider so that they show where curves coincide.
  const styled = lines.map((line, index) => ({...line, stepped: true, borderWidth: 2 + index}));
  return lineChart(styled, {x, y: percentAxis(`${what} complete`)},
                   (at) => `${round(at.y)}% within ${showTime(at.x)}`);
}

function rankedLoadChart(lines) {
  const scales = {x: percentAxis('links, from the busiest'), y: percentAxis('load')};
  return lineChart(lines.map((line) => ({...line, stepped: true})), scales,
                   (at) => `load ${round(at.y, 3)}%`);
}

// A bar is {load, trouble}, and each of `groups` is {label, color, bars} with a bar for each name.
function busiestLinksChart(names, groups) {
  const datasets = groups.map(({label, color, bars}) =>
                                  ({label, backgroundColor: color, data: bars.map((b) => b.load)}));
  const label = ({dataset, datasetIndex, dataIndex, raw}) =>
      `${dataset.label}: ${round(raw, 3)}%, ${groups[datasetIndex].bars[dataIndex].trouble}`;
  return {
    type: 'bar',
    data: {labels: names, datasets},
    options: {
      indexAxis: 'y',
      interaction: {mode: 'index', axis: 'y', intersect: false},
      scales: {x: percentAxis('load'), y: {grid: {display: false}, ticks: {autoSkip: false}}},
      plugins: {legend: {display: groups.length > 1}, tooltip: {callbacks: {label}}},
    },
  };
}

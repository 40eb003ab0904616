// Put ahead of a page's own scripts by page_test.sh. Once the page has loaded, it chooses the flow
// in the address's fragment, and then replaces the page with JSON that says what was shown.

'use strict';

const errors = [];
addEventListener('error', (event) => errors.push(event.message ?? 'a load failed'), true);
addEventListener('securitypolicyviolation', (event) => errors.push(`wants ${event.blockedURI}`));

// Labels on a canvas are in no element.
const drawnTexts = new Map();
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function(text, x, ...rest) {
  drawnTexts.set(this.canvas, {...drawnTexts.get(this.canvas), [text]: x});
  fillText.call(this, text, x, ...rest);
};

// Within the axes, and with no grey, so that an empty grid has none.
function countColouredPixels({ctx, chartArea: {left, top, width, height}}) {
  const pixels = ctx.getImageData(left, top, width, height).data;
  let count = 0;
  for (let i = 0; i < pixels.length; i += 4) {
    if (pixels[i + 3] > 0 && Math.abs(pixels[i] - pixels[i + 2]) > 30) ++count;
  }
  return count;
}

function pointAtFirstValue(chart) {
  const datasetIndex = chart.data.datasets.findIndex(({data}) => data.length > 0);
  chart.tooltip.setActiveElements([{datasetIndex, index: 0}], {x: 0, y: 0});
  return chart.tooltip.body[0].lines[0];
}

function inspectFigure(figure) {
  const canvas = figure.querySelector('canvas');
  if (!canvas) return {text: figure.innerText};
  const chart = Chart.getChart(canvas);
  const {x} = chart.scales;
  return {
    text: figure.innerText,
    pixels: countColouredPixels(chart),
    drawn: Object.fromEntries(Object.entries(drawnTexts.get(canvas))
                                  .map(([text, pixel]) => [text, x.getValueForPixel(pixel)])),
    ticks: x.ticks.map(({label}) => label),
    names: chart.data.labels,
    lines: chart.data.datasets.map(({label, data}) => ({name: label, data})),
    tooltip: pointAtFirstValue(chart),
  };
}

addEventListener('load', () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  if (location.hash) {
    all('#flow')[0].selectedIndex = Number(location.hash.slice(1));
    all('#flow')[0].dispatchEvent(new Event('change'));
  }
  const seen = {
    errors,
    title: document.title,
    text: document.body.innerText,
    links: all('[src], [href]').length,
    scripts: all('script').length,
    table: all('#figures tr').map((row) => [...row.cells].map((cell) => cell.textContent)),
  };
  for (const part of ['paths', 'total', 'times', 'links', 'chart']) {
    seen[`${part}_figures`] = all(`#${part} figure`).map(inspectFigure);
  }
  document.documentElement.textContent = btoa(JSON.stringify(seen).replace(
      /[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`));
});

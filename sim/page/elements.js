// Adds elements to a page. Text goes in only as text, never as markup.

const byId = (id) => document.getElementById(id);

function add(parent, tag, text = '', className = '') {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

function addRow(table, tag, cells) {
  const row = add(table, 'tr');
  for (const cell of cells) add(row, tag, cell);
  return row;
}

// `chart` is a configuration, or else the words that say why there is none.
function addFigure(parent, caption, height, chart) {
  const figure = add(parent, 'figure');
  add(figure, 'figcaption', caption);
  if (typeof chart === 'string') {
    add(figure, 'p', chart, 'empty');
    return;
  }
  const plot = add(figure, 'div', '', 'plot');
  plot.style.height = `${height}px`;
  const canvas = add(plot, 'canvas');
  canvas.setAttribute('role', 'img');
  canvas.setAttribute('aria-label', caption);
  const drawn = new Chart(canvas, chart);
  // A legend and the faults' labels take no room from the plot.
  const extra = drawn.legend.height + (chart.options.layout?.padding.top ?? 0);
  plot.style.height = `${height + extra}px`;
  drawn.resize();
}

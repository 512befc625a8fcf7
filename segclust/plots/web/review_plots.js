// The review page's plots, of the cards that pass the filter and in their order.
import { $, counted, figure, make, percent, swatch } from "./elements.js";

const MARGIN = { left: 46, top: 28, bottom: 20 }, MOST_KEYS = 12, VALUE_WIDTH = 30, WIDEST_BAR = 90;

export const className = ({ label, name }) => name ?? `class ${label}`;
const pageColour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const isLight = (hex) => [0.3, 0.59, 0.11].reduce((sum, weight, at) => sum + weight * parseInt(hex.substr(1 + 2 * at, 2), 16), 0) > 140;

function medianAndRange(values, shown) {
  const sorted = [...values].sort((one, other) => one - other), middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
  return sorted[0] === sorted.at(-1) ? shown(median) : `median ${shown(median)}, from ${shown(sorted[0])} to ${shown(sorted.at(-1))}`;
}

/** Draws the axis of a plot of `count` bars. `describe(bar)` is shown under the pointer, and `open(bar)` takes a click. */
function barPlot(canvas, { count, ticks, describe, open }) {
  const ratio = devicePixelRatio, pen = canvas.getContext("2d"), tip = $("#tip");
  const step = Math.min((canvas.clientWidth - MARGIN.left) / count, WIDEST_BAR), height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
  Object.assign(canvas, { width: canvas.clientWidth * ratio, height: canvas.clientHeight * ratio });
  pen.setTransform(ratio, 0, 0, ratio, MARGIN.left * ratio, MARGIN.top * ratio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: pageColour("--faint"), textAlign: "right", textBaseline: "middle" });
  ticks.forEach((text, place) => pen.fillText(text, -5, height * (1 - place / (ticks.length - 1))));
  pen.textAlign = "center";
  const barAt = (event) => Math.floor((event.offsetX - MARGIN.left) / step), isBar = (bar) => bar >= 0 && bar < count;
  canvas.onmousemove = (event) => {
    if ((tip.hidden = !isBar(barAt(event)))) return;
    tip.textContent = describe(barAt(event));
    Object.assign(tip.style, { left: `${Math.min(event.clientX + 12, innerWidth - 200)}px`, top: `${event.clientY + 16}px` });
  };
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onclick = open && ((event) => {
    tip.hidden = true;
    if (isBar(barAt(event))) open(barAt(event));
  });
  const width = step > 6 ? step - 1 : Math.max(step + 0.5, 1);
  return {
    pen, step, height,
    /** From `low` to `high`, as shares of the plot's height. */
    bar(place, low, high, colour) {
      pen.fillStyle = colour;
      pen.fillRect(place * step, height * (1 - high), width, height * (high - low));
    },
    /** Only if it fits the bar. */
    write(place, y, text, colour = pageColour("--faint")) {
      pen.fillStyle = colour;
      if (pen.measureText(text).width < step - 2) pen.fillText(text, place * step + width / 2, y);
    },
    /** Above a bar that ends at `y`, turned upright if the bars are narrow. */
    value(place, y, text, isUpright) {
      pen.save();
      pen.translate(place * step + width / 2, y - (isUpright ? 3 : 6));
      if (isUpright) pen.rotate(-Math.PI / 2);
      Object.assign(pen, { fillStyle: pageColour("--faint"), textAlign: isUpright ? "left" : "center" });
      pen.fillText(text, 0, 0);
      pen.restore();
    },
  };
}

function drawShares(cards, note, open) {
  const describe = (at) => [cards[at].title, ...(cards[at].classes ?? []).slice(0, MOST_KEYS).map((entry) => `${className(entry)}: ${percent(entry.share)}`)].join("\n");
  const plot = barPlot($("#shares canvas"), { count: cards.length, ticks: ["0%", "50%", "100%"], describe, open }), key = new Map();
  cards.forEach((card, place) => {
    let below = 0;
    for (const entry of card.classes ?? []) {
      const { colour, share } = entry, name = className(entry);
      if (!key.has(name)) key.set(name, { colour, shares: [] });
      key.get(name).shares.push(share);
      plot.bar(place, below, below + share, colour);
      if (share * plot.height > 11) plot.write(place, plot.height * (1 - below - share / 2), `${Math.round(100 * share)}%`, isLight(colour) ? "#000" : "#fff");
      below += share;
    }
    if (plot.step > VALUE_WIDTH) plot.write(place, plot.height + 11, card.title);
  });
  const entry = ([name, { colour, shares }]) => make("span", {}, swatch(colour), `${name}: ${medianAndRange(shares, percent)}`);
  $("#shares .key").replaceChildren(...[...key].slice(0, MOST_KEYS).map(entry));
  $("#shares .alert").textContent = note ?? "";
}

function drawCounts(canvas, counts, options) {
  const most = counts.reduce((high, count) => Math.max(high, count ?? 0), 1);
  const plot = barPlot(canvas, { count: counts.length, ticks: ["0", figure(most)], ...options });
  const isUpright = plot.pen.measureText(figure(most)).width > plot.step - 2;
  counts.forEach((count, place) => {
    if (count) plot.bar(place, 0, Math.max(count / most, 0.01), pageColour("--accent"));
    if (count !== null && plot.step >= 10) plot.value(place, plot.height * (1 - count / most), figure(count), isUpright);
  });
  return plot;
}

function drawNumbers(cards, open) {
  const counts = cards.map((card) => card.objects ?? null);
  const describe = (at) => `${cards[at].title}\n${counts[at] === null ? "not counted" : counted(counts[at], "object")}`;
  const plot = drawCounts($("#numbers canvas"), counts, { describe, open });
  if (plot.step > VALUE_WIDTH) cards.forEach((card, place) => plot.write(place, plot.height + 11, card.title));
  $("#numbers p").textContent = `In an image: ${medianAndRange(counts.filter((count) => count !== null), figure)}`;
}

/** `cards` all have diameters. Those in the commonest unit are plotted. */
function drawSizes(cards, binsPerDoubling) {
  const units = new Map(), bins = new Map();
  for (const card of cards) units.set(card.unit, (units.get(card.unit) ?? 0) + 1);
  const [[unit]] = [...units].sort((one, other) => other[1] - one[1]);
  for (const card of cards.filter((card) => card.unit === unit)) {
    for (const [bin, count] of Object.entries(card.diameters)) bins.set(+bin, (bins.get(+bin) ?? 0) + count);
  }
  const first = Math.min(...bins.keys()) - 1, total = [...bins.values()].reduce((sum, count) => sum + count);
  const counts = Array.from({ length: Math.max(...bins.keys()) + 2 - first }, (_, at) => bins.get(first + at) ?? null);
  const edge = (at) => 2 ** ((first + at) / binsPerDoubling), span = (at) => `${+edge(at).toPrecision(3)} to ${+edge(at + 1).toPrecision(3)} ${unit}`;
  const { pen, step, height } = drawCounts($("#sizes canvas"), counts, { describe: (at) => `${span(at)}\n${counted(counts[at] ?? 0, "object")}` });
  pen.fillStyle = pageColour("--faint");
  for (let power = Math.floor(Math.log10(edge(0))), free = 0; 10 ** power < edge(counts.length); power++) {
    for (const lead of [1, 1.5, 2, 3, 5, 7]) {
      const tick = +(lead * 10 ** power).toPrecision(2), x = (Math.log2(tick) * binsPerDoubling - first) * step;
      if (x < free || x > counts.length * step - 12) continue;
      pen.fillRect(x, height, 1, 4);
      pen.fillText(figure(tick), x, height + 13);
      free = x + 45;
    }
  }
  let below = 0;
  const median = counts.findIndex((count) => (below += count) >= total / 2);
  $("#sizes h2").textContent = `Equivalent diameters of ${counted(total, "object")}, in ${unit}`;
  $("#sizes p").textContent = `The median lies in the bar from ${span(median)}.` + (units.size > 1 ? " Images in other units are left out." : "");
}

/** `open(place)` shows one of the cards. */
export function drawPlots(cards, data, open) {
  const measured = cards.filter((card) => Object.keys(card.diameters ?? {}).length);
  $("#shares").hidden = !data.byDoubt || !cards.some((card) => card.classes);
  $("#numbers").hidden = !data.byDoubt || !cards.some((card) => card.objects);
  $("#sizes").hidden = !measured.length;
  if (!$("#shares").hidden) drawShares(cards, data.note, open);
  if (!$("#numbers").hidden) drawNumbers(cards, open);
  if (!$("#sizes").hidden) drawSizes(measured, data.binsPerDoubling);
}

"use strict";
// Users' text enters the page only as text nodes. One page of cards exists at a time, so a batch's size costs little.
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const VIEWS = ["input", "outlines", "labels"], PAGE = 60, DOUBTFUL = 0.5, MOST_KEYS = 12;
const PLOT = { left: 44, top: 6, bottom: 20 };
const natural = new Intl.Collator(undefined, { numeric: true }).compare;
const state = { shown: [], page: 0, falling: data.byDoubt, view: "outlines", result: "outlines", open: 0 };

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function styled(element, style) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  return element;
}

const isMissing = (value) => value === null || value === undefined || value === "";
const figure = (value) => (typeof value === "number" && !Number.isInteger(value) ? String(+value.toPrecision(4)) : String(value));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const needsLook = (card) => Boolean(card.error) || card.doubt >= DOUBTFUL;
const swatch = (colour) => styled(make("span", { className: "swatch" }), { "background-color": colour });

// Choosing and ordering

function filterTest(text) {
  const number = "(-?(?:\\d+[.,]?\\d*|[.,]\\d+)(?:e[-+]?\\d+)?)\\s*(%?)";
  const value = (digits, unit) => parseFloat(digits.replace(",", ".")) / (unit ? 100 : 1);
  const range = text.match(new RegExp(`^${number}\\s*\\.\\.\\s*${number}$`));
  const limit = text.match(new RegExp(`^(<=|>=|<|>|=)\\s*${number}$`));
  if (range) return (cell) => typeof cell === "number" && value(range[1], range[2] || range[4]) <= cell && cell <= value(range[3], range[4]);
  if (!limit) return (cell) => !isMissing(cell) && String(cell).toLowerCase().includes(text);
  const bound = value(limit[2], limit[3]);
  return (cell) => typeof cell === "number" && limit[1].includes(cell < bound ? "<" : cell > bound ? ">" : "=");
}

function choose() {
  const text = $("#filter").value.trim().toLowerCase(), test = filterTest(text);
  const filtered = +$("#column").value, sorted = +$("#sort").value, sign = state.falling ? -1 : 1;
  const passes = (card) => (filtered < 0 ? test(card.title) || card.cells.some(test) : test(card.cells[filtered]));
  const key = (card) => (sorted < 0 ? card.order : card.error && data.columns[sorted] === "doubt" ? 2 : card.cells[sorted]);
  state.shown = data.cards.filter((card) => !text || passes(card)).sort((one, other) => {
    const a = key(one), b = key(other);
    if (isMissing(a) || isMissing(b)) return isMissing(a) - isMissing(b);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : natural(a, b));
  });
  $("#reverse").textContent = state.falling ? "highest first" : "lowest first";
  const failed = data.cards.filter((card) => card.error).length, doubtful = data.cards.filter(needsLook).length - failed;
  $("#counts").textContent = [
    counted(data.cards.length, "result"), doubtful && `${doubtful} worth a look`, failed && `${failed} failed`,
    text && `${state.shown.length} pass the filter`,
  ].filter(Boolean).join(", ");
  turnTo(0);
  drawPlots();
}

// Pictures: each view is a rectangle of the one preview

function picture(card) {
  if (!card.preview) return make("span", { className: "faint" }, "no result");
  const image = make("img", { src: card.preview, alt: "", loading: "lazy", decoding: "async" });
  if (!card.views) return image;
  const frame = make("span", { className: "window" }, image);
  frame.showView = () => {
    const [x, y, width, height] = card.views[state.view];
    styled(frame, { "--shape": width / height });
    styled(image, { left: `${(-100 * x) / width}%`, top: `${(-100 * y) / height}%` });
    if (image.naturalWidth) styled(image, { width: `${(100 * image.naturalWidth) / width}%` });
  };
  image.onload = frame.showView;
  image.onerror = () => frame.replaceWith(make("span", { className: "faint" }, "its preview is missing"));
  frame.showView();
  return frame;
}

function showView(view) {
  state.view = view;
  if (view !== "input") state.result = view;
  for (const frame of document.querySelectorAll(".window")) frame.showView();
  for (const button of document.querySelectorAll(".views button")) button.setAttribute("aria-pressed", button.value === view);
}

const flip = () => showView(state.view === "input" ? state.result : "input");

// Cards

function cardElement(card, place) {
  const sorted = +$("#sort").value, column = data.columns[sorted];
  const facts = [
    !isMissing(card.doubt) && `doubt ${card.doubt.toFixed(2)}`,
    !isMissing(card.objects) && counted(card.objects, "object"),
    column && !["doubt", "doubts", "objects", "input"].includes(column) && !isMissing(card.cells[sorted]) && `${column} ${figure(card.cells[sorted])}`,
  ];
  const bar = (card.classes || []).map(([, colour, share]) => styled(make("span"), { "background-color": colour, width: `${100 * share}%` }));
  return make("button", { className: needsLook(card) ? "card doubtful" : "card", onclick: () => openCard(place) },
    make("span", { className: "stage" }, picture(card)),
    make("span", { className: "bar" }, ...bar),
    make("b", {}, card.title),
    make("span", { className: "faint" }, facts.filter(Boolean).join(", ")),
    make("span", { className: "alert" }, needsLook(card) ? card.error || card.notes[0] || "" : ""));
}

function turnTo(page) {
  const first = page * PAGE, cards = state.shown.slice(first, first + PAGE);
  state.page = page;
  $("#cards").replaceChildren(...cards.map((card, place) => cardElement(card, first + place)));
  $("#pages").hidden = state.shown.length <= PAGE;
  $("#range").textContent = `${first + 1} to ${first + cards.length} of ${state.shown.length}`;
  $("#earlier").disabled = page === 0;
  $("#later").disabled = first + PAGE >= state.shown.length;
}

function openCard(place) {
  const card = state.shown[place];
  if (!card) return;
  state.open = place;
  if (Math.floor(place / PAGE) !== state.page) turnTo(Math.floor(place / PAGE));
  $("#name").textContent = `${card.title} (${place + 1} of ${state.shown.length})`;
  $("#large").replaceChildren(picture(card));
  const rows = data.columns.map((name, column) => [name, card.cells[column]])
    .filter(([name, cell]) => !isMissing(cell) && !["doubts", "error"].includes(name));
  $("#facts").replaceChildren(
    ...(card.error ? [card.error] : card.notes).map((note) => make("p", { className: "alert" }, note)),
    ...(card.classes || []).map(([name, colour, share]) => make("p", {}, swatch(colour), `${name}: ${percent(share)}`)),
    make("table", {}, ...rows.map(([name, cell]) => make("tr", {}, make("td", { className: "faint" }, name), make("td", {}, figure(cell))))));
  if (!$("#viewer").open) $("#viewer").showModal();
  $("#viewer").focus();
}

// Plots, of the cards that pass the filter

function plotArea(canvas, ticks) {
  const ratio = window.devicePixelRatio, pen = canvas.getContext("2d");
  const width = canvas.clientWidth - PLOT.left, height = canvas.clientHeight - PLOT.top - PLOT.bottom;
  Object.assign(canvas, { width: canvas.clientWidth * ratio, height: canvas.clientHeight * ratio });
  pen.setTransform(ratio, 0, 0, ratio, PLOT.left * ratio, PLOT.top * ratio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: "#767b85", textAlign: "right", textBaseline: "middle" });
  ticks.forEach((text, place) => pen.fillText(text, -5, height * (1 - place / (ticks.length - 1))));
  return { pen, width, height };
}

function drawShares() {
  const cards = state.shown, key = new Map();
  if (($("#shares").hidden = !cards.some((card) => card.classes))) return;
  const { pen, width, height } = plotArea($("#shares canvas"), ["0%", "50%", "100%"]);
  const step = width / cards.length, bar = step > 6 ? step - 1 : Math.max(step + 0.5, 1);
  cards.forEach((card, place) => {
    let below = 0;
    for (const [name, colour, share] of card.classes || []) {
      key.set(name, colour);
      below += share;
      pen.fillStyle = colour;
      pen.fillRect(place * step, height * (1 - below), bar, height * share);
    }
  });
  $("#shares .key").replaceChildren(...[...key].slice(0, MOST_KEYS).map(([name, colour]) => make("span", {}, swatch(colour), name)));
}

function drawSizes() {
  const withObjects = state.shown.filter((card) => card.objects), bins = new Map(), units = new Map();
  for (const card of withObjects) units.set(card.unit, (units.get(card.unit) || 0) + 1);
  const [unit] = [...units].sort((one, other) => other[1] - one[1])[0] || [];
  for (const card of withObjects.filter((card) => card.unit === unit)) {
    for (const [bin, count] of Object.entries(card.diameters)) bins.set(+bin, (bins.get(+bin) || 0) + count);
  }
  if (($("#sizes").hidden = !bins.size)) return;
  const first = Math.min(...bins.keys()) - 1, span = Math.max(...bins.keys()) + 2 - first, most = Math.max(...bins.values());
  const total = [...bins.values()].reduce((sum, count) => sum + count);
  $("#sizes h2").textContent = `Equivalent diameters of ${counted(total, "object")}, in ${unit}` + (units.size > 1 ? " (images in other units are left out)" : "");
  const { pen, width, height } = plotArea($("#sizes canvas"), ["0", String(most)]);
  const across = (diameter) => ((Math.log2(diameter) * data.binsPerDoubling - first) / span) * width;
  const decade = (bin) => Math.floor(Math.log10(2 ** (bin / data.binsPerDoubling)));
  pen.textAlign = "center";
  for (let power = decade(first), free = 0; power <= decade(first + span); power++) {
    for (const lead of [1, 1.5, 2, 3, 5, 7]) {
      const tick = +(lead * 10 ** power).toPrecision(2), x = across(tick);
      if (x < free || x > width - 12) continue;
      pen.fillRect(x, height, 1, 4);
      pen.fillText(tick, x, height + 13);
      free = x + 45;
    }
  }
  pen.fillStyle = "#0072b2";
  for (const [bin, count] of bins) {
    const tall = Math.max((height * count) / most, 1);
    pen.fillRect(((bin - first) / span) * width, height - tall, Math.max(width / span - 1, 1), tall);
  }
}

function drawPlots() {
  $("#sizes").hidden = !state.shown.some((card) => card.objects);
  drawShares();
  drawSizes();
}

// Controls

const barAt = (event) => Math.floor(((event.offsetX - PLOT.left) / (event.target.clientWidth - PLOT.left)) * state.shown.length);
const choices = (first) => [new Option(first, -1), ...data.columns.map((name, column) => new Option(name, column))];
data.cards.forEach((card, order) => (card.order = order));
document.title = $("#title").textContent = data.title;
$("#sort").append(...choices("order"));
$("#sort").value = data.byDoubt ? data.columns.indexOf("doubt") : -1;
$("#column").append(...choices("any column"));
for (const place of document.querySelectorAll(".views")) {
  place.append(...VIEWS.flatMap((view) => [make("button", { value: view, onclick: () => showView(view) }, view), " "]));
}
$("#sort").onchange = $("#column").onchange = $("#filter").oninput = choose;
$("#reverse").onclick = () => { state.falling = !state.falling; choose(); };
$("#earlier").onclick = () => turnTo(state.page - 1);
$("#later").onclick = () => turnTo(state.page + 1);
$("#close").onclick = () => $("#viewer").close();
$("#large").onclick = flip;
$("#shares canvas").onclick = (event) => openCard(barAt(event));
$("#shares canvas").onmousemove = (event) => (event.target.title = state.shown[barAt(event)]?.title ?? "");
window.onresize = drawPlots;
document.onkeydown = (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const inViewer = { " ": flip, ArrowLeft: () => openCard(state.open - 1), ArrowRight: () => openCard(state.open + 1) };
  const action = VIEWS[event.key - 1] ? () => showView(VIEWS[event.key - 1]) : $("#viewer").open && inViewer[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
};
choose();
showView(state.view);

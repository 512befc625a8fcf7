// The review page. Its whole state is in the address, so Back, Forward and a reload show what the controls say.
// One page of cards exists at a time, so a batch's size costs little.
import { $, clamp, copyButton, counted, figure, isTyping, make, percent, shareBar, swatch } from "./elements.js";
import { Cutout, EncodedTiles, OBJECT_OUTLINE, View, compose } from "./layers.js";
import { isMissing, isShare, parseFilter } from "./review_filter.js";
import { className, drawPlots } from "./review_plots.js";
import { Viewer } from "./viewer.js";

const data = JSON.parse($("#data").textContent);
const VIEWS = ["input", "outlines", "labels"], PAGE = 60, DOUBTFUL = 0.5, CLASSES_ON_A_CARD = 4, THUMBNAIL = 280;
const FIRST_VIEW = data.byDoubt || data.cards.some((card) => card.objects) ? "outlines" : "labels"; // alternatives differ most in their labels
const DEFAULTS = { sort: data.byDoubt ? "doubt" : "", order: data.byDoubt ? "falling" : "rising", column: "", filter: "", view: FIRST_VIEW, page: "0", open: "" };
const natural = new Intl.Collator(undefined, { numeric: true }).compare;
const viewer = new Viewer($("#large"));
let state = {}, shown = [], resultView = "outlines";

const needsLook = (card) => Boolean(card.error) || card.doubt >= DOUBTFUL;
const cell = (card, column) => card.cells[data.columns.indexOf(column)];
const cellText = (column, value) => (typeof value !== "number" ? String(value) : isShare(column) ? percent(value) : figure(value));
const openPlace = () => shown.findIndex((card) => card.id === state.open);

// State

const stateInAddress = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

/** Opening the viewer is a step in the history, which Back undoes. Any other change is not. */
function change(changes) {
  const next = { ...state, ...changes };
  const address = `#${new URLSearchParams(Object.entries(next).filter(([name, value]) => value !== DEFAULTS[name]))}`;
  if (next.open && !state.open) history.pushState({ isOpened: true }, "", address);
  else history.replaceState(history.state, "", address);
  render(next);
}

function render(next) {
  const before = state, differs = (...names) => names.some((name) => before[name] !== next[name]);
  state = { ...next, view: VIEWS.includes(next.view) ? next.view : DEFAULTS.view };
  for (const name of ["sort", "column", "filter"]) if ($(`#${name}`).value !== state[name]) $(`#${name}`).value = state[name];
  $("#reverse").textContent = state.order === "falling" ? "highest first" : "lowest first";
  for (const button of document.querySelectorAll(".views button")) button.setAttribute("aria-pressed", button.value === state.view);
  if (state.view !== "input") resultView = state.view;
  const isRechosen = differs("sort", "order", "column", "filter");
  if (isRechosen) choose();
  if (isRechosen || differs("page")) showCards();
  if (differs("open")) showOpenCard();
  viewer.mode = state.view;
  viewer.refresh();
  if (!$("#viewer").open) for (const canvas of document.querySelectorAll(".card canvas")) canvas.paint();
}

function choose() {
  const filter = parseFilter(state.filter.trim(), state.column, data), sign = state.order === "falling" ? -1 : 1;
  const key = (card) => (!state.sort ? card.order : card.error && state.sort === "doubt" ? 2 : cell(card, state.sort));
  shown = data.cards.filter(filter.passes).sort((one, other) => {
    const a = key(one), b = key(other);
    if (isMissing(a) || isMissing(b)) return isMissing(a) - isMissing(b);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : natural(a, b));
  });
  $("#understood").className = filter.problem ? "alert" : "faint";
  $("#understood").textContent = filter.problem ?? (filter.words && `${shown.length} of ${data.cards.length}: ${filter.words}`);
  drawPlots(shown, data, openCard);
}

function openCard(place) {
  if (shown[place]) change({ open: shown[place].id });
}

function close() {
  if (history.state?.isOpened) history.back();
  else change({ open: "" });
}

// Pictures

/** The layers that a preview holds. It has no layer of objects, but a view with their outlines drawn in. */
function previewLayers(card, picture) {
  const whole = [0, 0, card.size.width, card.size.height], part = (view) => new Cutout(picture, card.views[view], whole);
  const layers = { picture: part("input"), classes: part("labels") };
  return isMissing(card.objects) ? () => layers : (view) => (view === "outlines" ? { picture: part("outlines") } : layers);
}

function thumbnail(card, shape) {
  if (!card.preview) return make("span", { className: "faint" }, "no result");
  if (!card.views) return make("img", { src: card.preview, alt: "", loading: "lazy" });
  const width = Math.round(THUMBNAIL * Math.min(devicePixelRatio, 2));
  const canvas = make("canvas", { width, height: Math.round(width / shape) }), picture = make("img", { src: card.preview });
  const layers = previewLayers(card, picture);
  let painted = null;
  canvas.paint = () => {
    if (painted === state.view || !picture.naturalWidth) return;
    painted = state.view;
    compose(canvas.getContext("2d"), new View(canvas, card.size), layers(state.view), state.view, 1);
  };
  picture.onload = canvas.paint;
  picture.onerror = () => canvas.replaceWith(make("span", { className: "faint" }, "its preview is missing"));
  return canvas;
}

/** A file of full-size tiles is a script, since that is all that a page opened from a file may load and read. */
function loadDetail(card) {
  return new Promise((resolve) => {
    const script = make("script", { src: card.detail, tiles: [] });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.tiles);
    };
    document.head.append(script);
  });
}
window.tile = (box, files) => document.currentScript.tiles.push({ box, files });

function detailLayers(tiles, coarse) {
  const decoded = (text) => () => new Blob([Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const layer = (name) => new EncodedTiles(tiles.map(({ box, files }) => ({ box, file: decoded(files[name]) })), coarse[name], { smooth: name === "picture" });
  return Object.fromEntries(Object.keys(tiles[0].files).map((name) => [name, layer(name)]));
}

async function showPicture(card) {
  if (!card.preview) return viewer.show(null);
  const picture = make("img", { src: card.preview });
  await picture.decode().catch(() => {});
  if (state.open !== card.id) return;
  const whole = [0, 0, picture.naturalWidth || 1, picture.naturalHeight || 1];
  if (!card.views) return viewer.show({ width: whole[2], height: whole[3], isReduced: true }, { picture: new Cutout(picture, whole, whole) });
  const coarse = previewLayers(card, picture);
  viewer.show(card.size, { get picture() { return coarse(state.view).picture; }, get classes() { return coarse(state.view).classes; } });
  const tiles = card.detail ? await loadDetail(card) : [];
  if (state.open !== card.id) return;
  if (tiles.length) viewer.show(card.size, detailLayers(tiles, coarse("input")));
  else $("#key").replaceChildren(...key(card, false));
}

// Cards

const share = (entry) => make("span", {}, swatch(entry.colour), `${entry.name ? `${entry.name} ` : ""}${percent(entry.share)}`);

function cardElement(card, place, shape) {
  const { sort } = state, classes = card.classes ?? [];
  const isOnCard = ["", "doubt", "doubts", "objects", "input", "options"].includes(sort) || isMissing(cell(card, sort));
  const facts = [!isMissing(card.doubt) && `doubt ${card.doubt.toFixed(2)}`, !isOnCard && `${sort} ${cellText(sort, cell(card, sort))}`];
  const more = classes.length > CLASSES_ON_A_CARD && make("span", { className: "faint" }, `and ${classes.length - CLASSES_ON_A_CARD} more`);
  return make("button", { className: needsLook(card) ? "card doubtful" : "card", onclick: () => openCard(place) },
    make("span", { className: "stage" }, thumbnail(card, shape)),
    shareBar(classes),
    make("b", {}, card.title),
    !isMissing(card.objects) && make("span", { className: "count" }, counted(card.objects, "object")),
    make("span", { className: "key" }, ...classes.slice(0, CLASSES_ON_A_CARD).map(share), more),
    !isMissing(card.options) && make("code", {}, card.options),
    card.options === "" && make("span", { className: "faint" }, "no options"),
    make("span", { className: "faint" }, facts.filter(Boolean).join(", ")),
    needsLook(card) && make("span", { className: "alert reasons" }, card.error ?? card.notes.join(" ")));
}

function showCards() {
  const page = clamp(+state.page || 0, 0, Math.max(Math.ceil(shown.length / PAGE) - 1, 0));
  const first = page * PAGE, cards = shown.slice(first, first + PAGE);
  const shapes = cards.filter((card) => card.size).map(({ size }) => size.width / (size.height * size.aspect)).sort((one, other) => one - other);
  const shape = clamp(shapes[shapes.length >> 1] ?? 1, 0.8, 2.5);
  $("#cards").style.setProperty("--shape", shape);
  $("#cards").replaceChildren(...cards.map((card, place) => cardElement(card, first + place, shape)));
  $("#pages").hidden = shown.length <= PAGE;
  $("#range").textContent = `${first + 1} to ${first + cards.length} of ${shown.length}`;
  Object.assign($("#earlier"), { disabled: page === 0, onclick: () => change({ page: String(page - 1) }) });
  Object.assign($("#later"), { disabled: first + PAGE >= shown.length, onclick: () => change({ page: String(page + 1) }) });
}

function key(card, hasDetail) {
  const lines = card.classes.map((entry) => make("p", {}, swatch(entry.colour), `${entry.name ? `${entry.label} ` : ""}${className(entry)}: ${percent(entry.share)}`));
  if (isMissing(card.objects)) lines.push(make("p", { className: "faint" }, "Each side of an outline has its class's colour."));
  else {
    const count = make("span", { className: "count" }, counted(card.objects, "object"));
    lines.unshift(make("p", {}, swatch(OBJECT_OUTLINE), count, hasDetail ? " outlined" : " outlined, in blue if the picture is bright"));
  }
  if (!hasDetail && card.isLarge) lines.push(make("p", { className: "faint" }, "This is the reduced preview. For full detail, run this image with --save detail."));
  return lines;
}

function showOpenCard() {
  const place = openPlace(), card = shown[place], dialog = $("#viewer");
  if (!card) {
    viewer.show(null);
    return dialog.close();
  }
  $("#name").textContent = $("#name").title = `${card.title} (${place + 1} of ${shown.length})`;
  $("#previous").disabled = place === 0;
  $("#next").disabled = place === shown.length - 1;
  const rows = data.columns.filter((name) => !isMissing(cell(card, name)) && !["doubts", "error", "options", "note"].includes(name));
  const options = card.options && make("code", {}, card.options);
  $("#facts").replaceChildren(
    make("div", { id: "key" }, ...(card.error ? [] : key(card, Boolean(card.detail)))),
    ...(options ? [make("p", {}, options, " ", copyButton(options))] : []),
    ...(card.error ? [card.error] : card.notes).map((note) => make("p", { className: "alert" }, note)),
    make("table", {}, ...rows.map((name) => make("tr", {}, make("td", { className: "faint" }, name), make("td", {}, cellText(name, cell(card, name)))))));
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  showPicture(card);
}

// Controls

const flip = () => change({ view: state.view === "input" ? resultView : "input" });
const choices = (first) => [new Option(first, ""), ...data.columns.map((name) => new Option(name))];
const failed = data.cards.filter((card) => card.error).length, doubtful = data.cards.filter(needsLook).length - failed, titles = new Set();

data.cards.forEach((card, order) => {
  Object.assign(card, { order, id: titles.has(card.title) ? `${card.title} ${order}` : card.title });
  titles.add(card.title);
});
document.title = $("#title").textContent = data.title;
$("#counts").textContent = [counted(data.cards.length, "result"), doubtful && `${doubtful} worth a look`, failed && `${failed} failed`].filter(Boolean).join(", ");
$("#plots").append(...data.figures.map(({ title, picture, download }) =>
  make("section", {}, make("h2", {}, title), make("img", { src: picture, alt: title }), download && make("a", { href: download }, "PDF"))));
const examples = Object.entries({ objects: ">30", share_2: "<40%", doubt: " 0.5..1" }).filter(([name]) => data.columns.includes(name));
$("#filter").placeholder = ["text", ...examples.slice(0, 2).map((example) => example.join(""))].join(", ");
$("#sort").append(...choices("order"));
$("#column").append(...choices("any column"));
for (const place of document.querySelectorAll(".views")) place.append(...VIEWS.map((view) => make("button", { value: view, onclick: () => change({ view }) }, view)));
for (const name of ["sort", "column", "filter"]) $(`#${name}`).oninput = (event) => change({ [name]: event.target.value, page: "0" });
$("#reverse").onclick = () => change({ order: state.order === "falling" ? "rising" : "falling", page: "0" });
$("#previous").onclick = () => openCard(openPlace() - 1);
$("#next").onclick = () => openCard(openPlace() + 1);
$("#close").onclick = close;
$("#viewer").oncancel = (event) => {
  event.preventDefault();
  close();
};
$("#viewer").onclose = () => state.open && !$("#viewer").open && openPlace() >= 0 && close(); // a browser may close it unasked
$("#opacity").oninput = (event) => {
  viewer.opacity = +event.target.value;
  change({ view: "labels" });
};
viewer.onTap = flip;
window.onresize = () => drawPlots(shown, data, openCard);
window.onpopstate = () => render(stateInAddress());
document.onkeydown = (event) => {
  if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  const inViewer = viewer.keyAction(event) ?? { " ": flip, ArrowLeft: $("#previous").onclick, ArrowRight: $("#next").onclick }[event.key];
  const view = VIEWS[event.key - 1], action = view ? () => change({ view }) : $("#viewer").open && inViewer;
  if (action) {
    event.preventDefault();
    action();
  }
};
render(stateInAddress());

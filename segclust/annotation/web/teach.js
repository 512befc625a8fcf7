// The painting page. The server holds all that is drawn; the page holds only where the user is looking, and with what tool.
import { Brush } from "./brush.js";
import { Connection, Refusal, address, request } from "./connection.js";
import { DisplayControls } from "./display.js";
import { $, clamp, isTyping, make } from "./elements.js";
import { BatchDialog, showAlternatives, showClasses, showHint, showResult } from "./panels.js";
import { Pyramid } from "./pyramid.js";
import { Strip } from "./strip.js";
import { Viewer } from "./viewer.js";

const WIDEST = 4001, FIRST_WIDTH = 8, MESSAGE_TIME = 7000, RESULT_MODES = ["labels", "outlines", "unsure"];
const LOST = "The server does not answer, so painting is off. If it was stopped, run “segclust teach” again: it resumes from the saved strokes.";
const first = await request(address("state", { now: 1 }));
const viewer = new Viewer($("#stage"));
const place = { image: null, frame: 0, z: 0 };
let state = first, header = null, problem = null, message = null, drawn = {};
let tool = "brush", chosen = null, resultMode = "labels", hasOwnWidth = false;

const connection = new Connection({ focus, onState, onStatus: showStatus });
const strip = new Strip(first.names, (image) => goTo({ image }));
const display = new DisplayControls(() => viewer.refresh());
const batch = new BatchDialog({ send, tell: (action) => connection.tell(action) });
const brush = new Brush(viewer, {
  place: () => ({ ...place }),
  onStart: () => connection.tell("rest"),
  save: async ({ kind, points, width, number, place }) => (await send(kind, { ...place, points, width, number }))?.revision,
});

/** Gives the server's answer, or nothing if it refused, which is then shown. */
async function send(action, fields) {
  try {
    return await connection.send(action, fields);
  } catch (error) {
    clearTimeout(message?.timer);
    message = { text: `Not saved. ${error.message}`, timer: setTimeout(() => showStatus((message = null)), MESSAGE_TIME) };
    showStatus();
  }
}

// Where the page is

function focus() {
  const [x, y] = header && viewer.view ? (viewer.hover ?? [viewer.view.x, viewer.view.y]) : [0, 0];
  return { ...place, x: Math.max(Math.round(x), 0), y: Math.max(Math.round(y), 0) };
}

async function goTo({ image = place.image, frame, z }) {
  if (!(image in first.names)) return;
  brush.cancel();
  if (image !== place.image) {
    const before = header;
    Object.assign(place, { image });
    header = problem = null;
    state = { ...state, result: null, alternatives: [] };
    strip.select(image);
    document.title = $("#name").textContent = first.names[image];
    render();
    const answer = await request(address(`image/${image}`)).catch((error) => error);
    if (image !== place.image) return;
    if (answer instanceof Error) problem = answer instanceof Refusal ? answer.message : LOST;
    else header = answer;
    if (before?.slices !== header?.slices) z ??= (header?.slices ?? 0) >> 1;
    showImage();
  }
  place.frame = clamp(frame ?? place.frame, 0, (header?.frames ?? 1) - 1);
  place.z = clamp(z ?? place.z, 0, (header?.slices ?? 1) - 1);
  for (const [name, count] of [["frame", header?.frames], ["z", header?.slices]]) {
    $(`#${name}`).hidden = !(count > 1);
    Object.assign($(`#${name} input`), { max: count - 1 || 0, value: place[name] });
    $(`#${name} output`).textContent = `${place[name] + 1} of ${count}`;
  }
  history.replaceState(null, "", `#${new URLSearchParams({ ...place, image: first.names[image] })}`);
  render();
  connection.watch();
}

function showImage() {
  if (!header) return viewer.show(null);
  const { image } = place;
  const layer = (name, query) => new Pyramid(header.size, (tile) => address(`tile/${name}/${image}`, { frame: place.frame, z: place.z, ...tile, ...query() }));
  const ofResult = () => ({ revision: state.result?.revision, colours: state.result?.classes.map(({ colour }) => colour).join("") });
  const [classes, objects, unsure] = ["classes", "objects", "unsure"].map((name) => layer(name, ofResult));
  drawn = Object.fromEntries(["strokes", "outlines"].map((name) => [name, layer(name, () => ({ revision: state.revision }))]));
  display.fitTo(header);
  viewer.show(header.size, {
    picture: layer("picture", () => display.query),
    unsure,
    get classes() { return state.result?.classes.length ? classes : null; },
    get objects() { return state.objects && typeof state.result?.count === "number" ? objects : null; },
  });
}

viewer.decorate = (pen, view) => {
  const layers = Object.keys(drawn).filter((name) => state.drawn[name].includes(place.image)).map((name) => drawn[name]);
  pen.imageSmoothingEnabled = false;
  for (const layer of layers) layer.draw(pen, view);
  brush.draw(pen, view, layers.every(({ isSettled }) => isSettled) ? state.revision : -1);
};

// Showing the state

function onState(next) {
  const looks = ({ revision, result, objects }) => JSON.stringify([revision, result?.revision, objects]);
  const isRedrawn = looks(next) !== looks(state);
  state = next;
  strip.update(state);
  batch.update(state);
  render(isRedrawn);
}

function render(isRedrawn = true) {
  brush.chosen = state.classes.find(({ number }) => number === chosen) ?? state.classes[0];
  showClasses(state, brush.chosen?.number, { choose, send });
  showHint(state, tool);
  showResult(state, header);
  showAlternatives(state, place.image, send);
  for (const button of document.querySelectorAll("#tools [value]")) {
    if (button.matches("button")) button.setAttribute("aria-pressed", button.value === (button.closest("#modes") ? viewer.mode : tool));
  }
  $("#undo").disabled = !state.canUndo;
  $("#redo").disabled = !state.canRedo;
  showStatus();
  if (isRedrawn) viewer.refresh();
  else viewer.redecorate();
}

function showStatus() {
  const { result } = state, error = problem ?? result?.error;
  const notice = connection.isLost ? LOST : (message?.text ?? (error && error.charAt(0).toUpperCase() + error.slice(1)));
  Object.assign($("#notice"), { textContent: notice ?? "", hidden: !notice });
  let work = !header ? "Reading…" : !result?.isCurrent || result.isDraft ? (state.isTaught ? "Learning…" : "Segmenting…") : "";
  work ||= result.progress < 1 ? `Labelling… ${Math.floor(100 * result.progress)}%` : result.isCounted ? "" : "Counting…";
  Object.assign($("#working"), { textContent: work, hidden: !work || Boolean(error) || connection.isLost });
  $("#saved").textContent = connection.unsaved ? (connection.isLost ? "Your last change is not saved" : "Saving…") : state.marked.length ? `Saved in ${first.marks}` : "";
  const canDraw = tool !== "pan" && header && !connection.isLost;
  viewer.tool = canDraw ? brush : null;
  $("#stage").classList.toggle("is-drawing", Boolean(canDraw));
}

// Tools

function setTool(name) {
  tool = name;
  if (name !== "pan") brush.kind = name;
  render(false);
}

function choose(number) {
  if (number === undefined) return;
  chosen = number;
  setTool("brush");
}

function setWidth(width) {
  brush.width = clamp(2 * Math.floor(width / 2) + 1, 1, WIDEST) || 1;
  $("#width").value = brush.width;
  $("#size").value = Math.log2(brush.width);
  viewer.redecorate();
}

function resize(width) {
  hasOwnWidth = true;
  setWidth(width);
}

function setMode(mode) {
  viewer.mode = mode;
  if (mode !== "input") resultMode = mode;
  render();
}

function fade(change = 0) {
  viewer.opacity = $("#opacity").value = clamp(+$("#opacity").value + change, 0.05, 1);
  setMode("labels");
}

async function undo(action) {
  const changed = (await send(action))?.changed;
  if (changed) goTo(changed); // an undone stroke is never out of sight
}

async function addClass() {
  const number = (await send("class"))?.changed;
  if (number) choose(number);
}

const flip = () => setMode(viewer.mode === "input" ? resultMode : "input");
const leastSure = () => goTo({ image: strip.leastSure() ?? place.image });
const KEYS = [
  ["1 to 9", "choose a class", Object.fromEntries([..."123456789"].map((key) => [key, () => choose(state.classes[key - 1]?.number)]))],
  ["A", "add a class", { a: addClass }],
  ["B, E, O, P", "brush, erase, outline an object, pan", { b: () => setTool("brush"), e: () => setTool("eraser"), o: () => setTool("outline"), p: () => setTool("pan") }],
  ["[ ]", "smaller and larger brush", { "[": () => resize(Math.min(brush.width / 1.4, brush.width - 2)), "]": () => resize(Math.max(brush.width * 1.4, brush.width + 2)) }],
  ["Z, Y", "undo and redo, with Ctrl too", { z: () => undo("undo"), y: () => undo("redo") }],
  ["Esc", "drop the stroke in hand", { escape: () => brush.cancel() }],
  ["Space", "flip between input and result", { " ": flip }],
  ["V", "labels, outlines, or where it is unsure", { v: () => setMode(RESULT_MODES[(RESULT_MODES.indexOf(viewer.mode) + 1) % RESULT_MODES.length]) }],
  ["U", "where it is unsure, and back", { u: () => setMode(viewer.mode === "unsure" ? "labels" : "unsure") }],
  [", .", "fade the labels out and in", { ",": () => fade(-0.1), ".": () => fade(0.1) }],
  ["+ − 0", "zoom in, zoom out, fit", {}],
  ["Shift + arrow", "pan", {}],
  ["← →", "previous and next image", { arrowleft: () => goTo({ image: place.image - 1 }), arrowright: () => goTo({ image: place.image + 1 }) }],
  ["N", "the least sure image", { n: leastSure }],
  ["↑ ↓", "through the slices", { arrowup: () => goTo({ z: place.z + 1 }), arrowdown: () => goTo({ z: place.z - 1 }) }],
  ["Page Up, Down", "through time", { pageup: () => goTo({ frame: place.frame - 1 }), pagedown: () => goTo({ frame: place.frame + 1 }) }],
  ["?", "this list", { "?": () => $("#keys").showModal() }],
];
const ACTIONS = Object.assign({}, ...KEYS.map(([, , actions]) => actions));

document.onkeydown = (event) => {
  const key = event.key.toLowerCase(), isCommand = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (isTyping(event) || $("dialog[open]") || (event.altKey && key.length > 1) || (isCommand && !["z", "y"].includes(key))) return;
  const action = viewer.keyAction(event) ?? ACTIONS[key === "z" && event.shiftKey ? "y" : key];
  if (!action) return;
  event.preventDefault();
  if (key === " ") document.activeElement.blur(); // or the button that was last clicked would be pressed again
  action();
};

$("#keys table").append(...KEYS.map(([keys, text]) => make("tr", {}, make("td", {}, keys), make("td", {}, text))));
for (const button of document.querySelectorAll("#tools button[value]")) button.onclick = () => (button.closest("#modes") ? setMode : setTool)(button.value);
for (const name of ["frame", "z"]) $(`#${name} input`).oninput = (event) => goTo({ [name]: +event.target.value });
$("#size").oninput = (event) => resize(2 ** event.target.value + 0.5);
$("#width").onchange = (event) => resize(+event.target.value);
$("#opacity").oninput = () => fade();
$("#undo").onclick = () => undo("undo");
$("#redo").onclick = () => undo("redo");
$("#add-class").onclick = addClass;
$("#least-sure").onclick = leastSure;
$("#show-keys").onclick = ACTIONS["?"];
$("#objects").onchange = (event) => {
  send("objects", { which: event.target.value || null });
  event.target.blur();
};
$("#stage").addEventListener("pointerdown", () => document.activeElement.blur(), true); // which saves a name that was being typed
viewer.onTap = flip;
let settling = 0;
viewer.onViewChange = () => {
  if (!hasOwnWidth && viewer.view) setWidth((FIRST_WIDTH * devicePixelRatio) / viewer.view.scale); // the same on screen
  clearTimeout(settling);
  if (state.result?.progress < 1) settling = setTimeout(() => connection.watch(), 200); // what is in view is labelled next
};

Object.assign(viewer, { mode: resultMode, opacity: +$("#opacity").value });
setWidth(FIRST_WIDTH);
const wanted = new URLSearchParams(location.hash.slice(1)), whole = (name) => (wanted.has(name) ? parseInt(wanted.get(name)) || 0 : undefined);
const named = first.names.indexOf(wanted.get("image"));
goTo({ image: named >= 0 ? named : first.start, frame: whole("frame"), z: whole("z") });

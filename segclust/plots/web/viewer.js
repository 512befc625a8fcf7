// Zooming and panning over an image's layers, by mouse, pen, touch and keys.
import { clamp, make } from "./elements.js";
import { View, compose } from "./layers.js";

const LARGEST_PIXEL = 64, ZOOM_STEP = Math.SQRT2, PAN_STEP = 120, TAP_REACH = 6; // lengths are in CSS pixels

export class Viewer {
  /** `tool` takes one pointer's drags instead of panning: it has start(point), move(point), end() and cancel(). */
  tool = null;
  /** Draws over the layers, without their being composed again. */
  decorate = (pen, view) => {};
  onTap = () => {};
  onViewChange = () => {};
  mode = "outlines";
  opacity = 0.6;
  /** The image point under a mouse or pen. */
  hover = null;

  #pointers = new Map();
  #gesture = null; // "tool" or "pan"
  #travel = 0;
  #isFitted = true;
  #isStale = false;
  #frame = 0;

  constructor(stage) {
    this.canvas = make("canvas");
    this.front = make("canvas", { className: "front" });
    this.readout = make("span", { className: "readout" });
    const button = (text, label, onclick) => make("button", { onclick, title: label, aria: { label } }, text);
    const buttons = [
      button("−", "Zoom out (-)", () => this.zoom(1 / ZOOM_STEP)),
      button("+", "Zoom in (+)", () => this.zoom(ZOOM_STEP)),
      button("Fit", "Show the whole image (0)", () => this.fit()),
    ];
    Object.assign(stage, { viewer: this }).classList.add("viewer");
    stage.append(this.canvas, this.front, make("span", { className: "zoom" }, this.readout, ...buttons));
    new ResizeObserver(() => this.#resize()).observe(stage);
    Object.assign(this.front, {
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#release(event),
      onpointercancel: (event) => this.#release(event),
      onpointerleave: () => this.#setHover(null),
      oncontextmenu: (event) => event.preventDefault(),
    });
    this.front.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** `size` is as for a View. An image of the same size keeps the zoom and place, so that the two can be compared. */
  show(size, layers) {
    const isSame = JSON.stringify(size) === JSON.stringify(this.size);
    Object.assign(this, { size, layers });
    if (!isSame) {
      this.view = size && new View(this.canvas, size, () => this.refresh());
      this.#isFitted = true;
    }
    this.#moved();
  }

  /** Compose the layers again. */
  refresh() {
    this.#isStale = true;
    this.redecorate();
  }

  redecorate() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  fit() {
    this.view?.fit();
    this.#isFitted = true;
    this.#moved();
  }

  /** The image point at `anchor`, a place on the canvas, stays where it is. */
  zoom(factor, anchor = [this.canvas.width / 2, this.canvas.height / 2]) {
    const view = this.view;
    if (!view) return;
    const point = view.toImage(...anchor);
    view.scale = clamp(view.scale * factor, view.fitted / 2, Math.max(LARGEST_PIXEL * devicePixelRatio, view.fitted));
    const [x, y] = view.toScreen(...point);
    this.pan(anchor[0] - x, anchor[1] - y);
  }

  pan(right, down) {
    const view = this.view;
    if (!view) return;
    view.x = clamp(view.x - right / view.scale, 0, view.whole[2]);
    view.y = clamp(view.y - down / (view.scale * view.aspect), 0, view.whole[3]);
    this.#isFitted = false;
    this.#moved();
  }

  /** What a key does here, if anything: + - 0, and Shift with an arrow. */
  keyAction({ key, shiftKey }) {
    const step = PAN_STEP * devicePixelRatio;
    const shift = { ArrowLeft: [step, 0], ArrowRight: [-step, 0], ArrowUp: [0, step], ArrowDown: [0, -step] }[key];
    if (shift && shiftKey) return () => this.pan(...shift);
    const zoomIn = () => this.zoom(ZOOM_STEP);
    return { "+": zoomIn, "=": zoomIn, "-": () => this.zoom(1 / ZOOM_STEP), 0: () => this.fit() }[key];
  }

  #moved() {
    this.refresh();
    this.onViewChange();
  }

  #resize() {
    const { width, height } = this.front.getBoundingClientRect();
    if (!width || !height) return;
    const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
    for (const canvas of [this.canvas, this.front]) Object.assign(canvas, size);
    if (this.#isFitted) this.view?.fit();
    this.#moved();
  }

  #draw() {
    const { view } = this, pen = this.canvas.getContext("2d"), front = this.front.getContext("2d");
    this.#frame = 0;
    front.clearRect(0, 0, this.front.width, this.front.height);
    this.readout.parentNode.hidden = !view;
    if (!view) return pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    if (this.#isStale) compose(pen, view, this.layers, this.mode, this.opacity);
    this.#isStale = false;
    this.decorate(front, view);
    const isInside = this.hover?.every((at, axis) => at >= 0 && at < view.whole[2 + axis]);
    const place = isInside ? `x ${Math.floor(this.hover[0])}, y ${Math.floor(this.hover[1])} · ` : "";
    this.readout.textContent = this.size.isReduced ? "" : `${place}${Math.round((100 * view.scale) / devicePixelRatio)}%`;
  }

  #onCanvas({ clientX, clientY }) {
    const box = this.front.getBoundingClientRect();
    return [((clientX - box.left) * this.front.width) / box.width, ((clientY - box.top) * this.front.height) / box.height];
  }

  #setHover(point) {
    this.hover = point;
    this.redecorate();
  }

  #press(event) {
    const isPalm = event.pointerType === "touch" && [...this.#pointers.values()].some(({ type }) => type === "pen");
    if (!this.view || isPalm) return;
    if (event.pointerType === "pen") this.#pointers.clear(); // a hand that was resting on the screen
    if (this.#gesture === "tool") this.tool.cancel(); // a second finger: the first was the start of a pinch
    this.front.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, { at: this.#onCanvas(event), type: event.pointerType });
    const isAlone = this.#pointers.size === 1, isPlain = event.button === 0 && !event.shiftKey, isEraser = event.button === 5;
    this.#travel = isAlone && isPlain ? 0 : Infinity;
    this.#gesture = this.tool && isAlone && (isPlain || isEraser) ? "tool" : "pan";
    if (this.#gesture === "tool") this.tool.start(this.view.toImage(...this.#onCanvas(event)), { isEraser });
  }

  #move(event) {
    if (!this.view) return;
    const pointer = this.#pointers.get(event.pointerId), at = this.#onCanvas(event);
    this.#setHover(event.pointerType === "touch" ? null : this.view.toImage(...at));
    if (!pointer) return;
    const before = pointer.at, other = [...this.#pointers.values()].find((each) => each !== pointer);
    const distance = (one, two) => Math.hypot(one[0] - two[0], one[1] - two[1]);
    pointer.at = at;
    this.#travel += distance(at, before);
    if (this.#gesture === "tool") {
      const passed = event.getCoalescedEvents?.() ?? [];
      for (const each of passed.length ? passed : [event]) this.tool.move(this.view.toImage(...this.#onCanvas(each)));
    } else if (other) {
      this.pan((at[0] - before[0]) / 2, (at[1] - before[1]) / 2);
      this.zoom(distance(at, other.at) / Math.max(distance(before, other.at), 1), [(at[0] + other.at[0]) / 2, (at[1] + other.at[1]) / 2]);
    } else this.pan(at[0] - before[0], at[1] - before[1]);
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    const isFinished = event.type === "pointerup";
    if (this.#gesture === "tool") isFinished ? this.tool.end() : this.tool.cancel();
    else if (isFinished && this.#travel < TAP_REACH * devicePixelRatio) this.onTap();
    this.#gesture = null;
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // a trackpad's pinch sets ctrlKey
    this.zoom(2 ** (-clamp(pixels, -200, 200) / 300), this.#onCanvas(event));
  }
}

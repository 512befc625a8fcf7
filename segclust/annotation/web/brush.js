// The brush, the eraser and the outline. A stroke shows at once, and is drawn here until the server's tiles hold it.
import { OBJECT_OUTLINE } from "./layers.js";

const MOST_POINTS = 10000; // a longer stroke is sent in parts

export class Brush {
  /** "brush", "eraser" or "outline". */
  kind = "brush";
  /** In the image's pixels, and odd. */
  width = 9;
  /** The class that is painted. */
  chosen = null;

  #stroke = null;
  #sent = [];

  /** `place()` gives the image, time point and slice in view. `save(stroke)` gives the revision that holds the stroke. */
  constructor(viewer, { place, onStart, save }) {
    Object.assign(this, { viewer, place, onStart, save });
  }

  start(point, { isEraser } = {}) {
    const kind = isEraser ? "eraser" : this.kind;
    if (kind === "brush" && !this.chosen) return;
    this.#stroke = { kind, width: this.width, number: this.chosen?.number, colour: this.chosen?.colour, points: [], place: this.place() };
    this.onStart();
    this.move(point);
  }

  move(point) {
    const stroke = this.#stroke, [x, y] = point.map(Math.floor), last = stroke?.points.at(-1);
    if (!stroke || (last?.[0] === x && last?.[1] === y)) return;
    stroke.points.push([x, y]);
    if (stroke.points.length === MOST_POINTS && stroke.kind === "outline") stroke.points = stroke.points.filter((_, at) => at % 2);
    if (stroke.points.length === MOST_POINTS) {
      this.end();
      this.#stroke = { ...stroke, points: [[x, y]] };
    }
    this.viewer.redecorate();
  }

  cancel() {
    this.#stroke = null;
    this.viewer.redecorate();
  }

  async end() {
    const stroke = this.#stroke;
    this.cancel();
    if (!stroke || (stroke.kind === "outline" && stroke.points.length < 3)) return;
    this.#sent.push(stroke);
    stroke.revision = (await this.save(stroke)) ?? -1;
    this.viewer.redecorate();
  }

  /** The tiles that are drawn under this show all strokes up to `revision`. */
  draw(pen, view, revision) {
    const here = JSON.stringify(this.place());
    this.#sent = this.#sent.filter((stroke) => !(stroke.revision <= revision));
    for (const stroke of [...this.#sent, this.#stroke]) {
      if (stroke && JSON.stringify(stroke.place) === here) inImage(pen, view, () => drawStroke(pen, view, stroke));
    }
    if (this.viewer.hover && this.viewer.tool && this.kind !== "outline") this.#drawCursor(pen, view);
  }

  #drawCursor(pen, view) {
    const [x, y] = view.toScreen(...this.viewer.hover.map((at) => Math.floor(at) + 0.5)), radius = (this.width * view.scale) / 2;
    pen.beginPath();
    pen.ellipse(x, y, radius, radius * view.aspect, 0, 0, 2 * Math.PI);
    for (const [colour, width] of [["#000", 3], [this.kind === "brush" ? this.chosen?.colour : "#fff", 1.5]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width * devicePixelRatio });
      pen.stroke();
    }
  }
}

/** Runs `draw` in the image's coordinates, in which whole numbers are the middles of pixels. */
function inImage(pen, view, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(...view.place(view.whole));
  pen.clip();
  pen.translate(...view.toScreen(0.5, 0.5));
  pen.scale(view.scale, view.scale * view.aspect);
  draw();
  pen.restore();
}

function drawStroke(pen, view, { kind, points, width, colour }) {
  pen.beginPath();
  pen.moveTo(points[0][0] - 0.01, points[0][1]); // a single point draws a dot
  for (const point of points) pen.lineTo(...point);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", strokeStyle: colour, lineWidth: Math.max(width, 1 / view.scale) });
  if (kind === "eraser") Object.assign(pen, { globalCompositeOperation: "destination-out", strokeStyle: "#000" });
  if (kind === "outline") {
    Object.assign(pen, { strokeStyle: OBJECT_OUTLINE, fillStyle: `${OBJECT_OUTLINE}50`, lineWidth: (2 * devicePixelRatio) / view.scale });
    pen.fill();
  }
  pen.stroke();
}

// Layers of an image, and how they are laid over each other.
//
// A layer has `draw(pen, view)`. A view has `scale` in screen pixels for an image pixel, `place(box)`, `sees(box)` and
// `refresh()`; boxes are [x, y, width, height]. A page that is opened from a file may draw pictures but not read their
// pixels, so outlines are found by blending alone.

export const OBJECT_OUTLINE = "#ffdd00";

/** A rectangle of one picture, spread over `box`. */
export class Cutout {
  constructor(picture, part, box) {
    Object.assign(this, { picture, part, box });
  }

  draw(pen, view) {
    if (this.picture.naturalWidth) pen.drawImage(this.picture, ...this.part, ...view.place(this.box));
  }
}

/** Tiles that are held as encoded files, over a coarse `base`. Only those in view are decoded, at the size they show. */
export class EncodedTiles {
  constructor(tiles, base, { smooth }) {
    this.tiles = tiles.map(({ box, file }) => ({ box, file, bitmap: null, step: null }));
    Object.assign(this, { base, smooth });
  }

  draw(pen, view) {
    this.base?.draw(pen, view);
    const step = 2 ** Math.max(0, Math.floor(-Math.log2(view.scale)));
    for (const tile of this.tiles) {
      if (!view.sees(tile.box)) {
        if (tile.step < step) this.release(tile);
        continue;
      }
      if (tile.step !== step) this.decode(tile, step, view);
      if (tile.bitmap) pen.drawImage(tile.bitmap, ...view.place(tile.box));
    }
  }

  async decode(tile, step, view) {
    tile.step = step;
    const bitmap = await createImageBitmap(tile.file(), {
      resizeWidth: Math.ceil(tile.box[2] / step),
      resizeHeight: Math.ceil(tile.box[3] / step),
      resizeQuality: this.smooth ? "medium" : "pixelated",
    });
    if (tile.step !== step) return bitmap.close();
    tile.bitmap?.close();
    tile.bitmap = bitmap;
    view.refresh();
  }

  release(tile) {
    tile.bitmap?.close();
    tile.bitmap = tile.step = null;
  }
}

const scratch = [];

/** A black canvas of the size of `like`, which is used again by the next call with this `number`. */
function scratchPen(number, like) {
  const pen = (scratch[number] ??= document.createElement("canvas").getContext("2d"));
  const { width, height } = like.canvas;
  if (pen.canvas.width !== width || pen.canvas.height !== height) Object.assign(pen.canvas, { width, height });
  pen.imageSmoothingEnabled = false;
  blend(pen, "source-over", "#000");
  return pen;
}

/** Blends a colour, or another pen's canvas shifted by `x` and `y`, into the whole of `pen`'s. */
function blend(pen, operation, source, x = 0, y = 0) {
  pen.globalCompositeOperation = operation;
  if (typeof source === "string") {
    pen.fillStyle = source;
    pen.fillRect(0, 0, pen.canvas.width, pen.canvas.height);
  } else pen.drawImage(source.canvas, x, y);
  pen.globalCompositeOperation = "source-over";
}

/** White where `regions` changes colour, and black elsewhere. The band reaches `reach` pixels into either side. */
function borders(regions, reach) {
  const [across, down] = [scratchPen(2, regions), scratchPen(3, regions)];
  for (const [pen, x, y] of [[across, reach, 0], [down, 0, reach]]) {
    blend(pen, "source-over", regions);
    blend(pen, "difference", regions, x, y);
  }
  blend(across, "lighter", down);
  blend(across, "color-dodge", "#fff"); // any difference in a channel becomes full
  blend(across, "saturation", "#000"); // a difference in one channel reaches all three
  blend(across, "color-dodge", "#fff");
  return across;
}

function widened(mask, reach) {
  const wide = scratchPen(3, mask);
  blend(wide, "source-over", mask);
  blend(wide, "lighter", mask, -reach, -reach);
  return wide;
}

/** Paints `colours`, a colour or a pen, wherever `mask` is white. This uses up the mask. */
function paintThrough(pen, mask, colours) {
  blend(pen, "lighten", mask);
  blend(pen, "difference", mask); // black under the mask, and unchanged elsewhere
  blend(mask, "multiply", colours);
  blend(pen, "lighter", mask);
}

function drawOutlines(pen, view, { classes, objects }) {
  const isZoomed = view.scale >= 2 * devicePixelRatio;
  const reach = Math.round(Math.max(1, devicePixelRatio * (isZoomed ? 1.5 : 0.7))), regions = scratchPen(1, pen);
  (objects ?? classes).draw(regions, view);
  const [x, y, width, height] = view.place(view.whole), mask = borders(regions, reach);
  pen.save();
  pen.beginPath();
  pen.rect(Math.max(x, 0) + reach, Math.max(y, 0) + reach, width + Math.min(x, 0) - 2 * reach, height + Math.min(y, 0) - 2 * reach);
  pen.clip(); // the image's own edge is no border
  if (objects) {
    paintThrough(pen, widened(mask, reach), "#000"); // a dark side keeps the line visible on a bright picture
    paintThrough(pen, mask, OBJECT_OUTLINE);
  } else paintThrough(pen, widened(mask, reach), regions);
  pen.restore();
}

/**
 * Draws `layers`: the `picture`, the `classes` in their colours, any `objects` each in a colour of its own, and any
 * `unsure`. `mode` is "input", "outlines", "labels" or "unsure", and `opacity` that of the colours.
 */
export function compose(pen, view, layers, mode, opacity) {
  pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
  pen.imageSmoothingEnabled = view.scale < 1.5;
  pen.imageSmoothingQuality = "medium";
  layers.picture.draw(pen, view);
  pen.imageSmoothingEnabled = false;
  if (mode === "input" || !layers.classes) return;
  if (mode === "unsure") return layers.unsure.draw(pen, view);
  if (mode === "labels") {
    const colours = scratchPen(0, pen);
    colours.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
    layers.classes.draw(colours, view);
    pen.globalAlpha = opacity;
    pen.drawImage(colours.canvas, 0, 0);
    pen.globalAlpha = 1;
  }
  if (mode === "outlines" || layers.objects || (opacity < 1 && view.scale >= 0.5)) drawOutlines(pen, view, layers);
}

/** Where an image of `width` x `height` pixels lies on a canvas. A pixel is `aspect` times as high as wide. */
export class View {
  constructor(canvas, { width, height, aspect = 1 }, refresh = () => {}) {
    Object.assign(this, { canvas, aspect, refresh, whole: [0, 0, width, height] });
    this.fit();
  }

  get fitted() {
    return Math.min(this.canvas.width / this.whole[2], this.canvas.height / (this.whole[3] * this.aspect));
  }

  fit() {
    Object.assign(this, { scale: this.fitted, x: this.whole[2] / 2, y: this.whole[3] / 2 }); // x and y are at the centre
  }

  toScreen(x, y) {
    return [(x - this.x) * this.scale + this.canvas.width / 2, (y - this.y) * this.scale * this.aspect + this.canvas.height / 2];
  }

  toImage(x, y) {
    return [(x - this.canvas.width / 2) / this.scale + this.x, (y - this.canvas.height / 2) / (this.scale * this.aspect) + this.y];
  }

  /** In whole pixels, so that no seam shows between tiles. */
  place([x, y, width, height]) {
    const [left, top] = this.toScreen(x, y).map(Math.round), [right, bottom] = this.toScreen(x + width, y + height).map(Math.round);
    return [left, top, right - left, bottom - top];
  }

  sees(box) {
    const [x, y, width, height] = this.place(box);
    return x < this.canvas.width && y < this.canvas.height && x + width > 0 && y + height > 0;
  }
}

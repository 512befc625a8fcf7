// A layer whose tiles come from the server, at the size at which they show.

const TILE = 512, MOST_TILES = 160;

export class Pyramid {
  /** `address({ level, row, column })` is a tile's. When that changes, the old tile shows until the new one is there. */
  constructor({ width, height }, address) {
    Object.assign(this, { width, height, address, tiles: new Map(), isSettled: false });
    this.top = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / TILE)));
  }

  draw(pen, view) {
    const level = Math.min(Math.max(Math.floor(-Math.log2(view.scale)), 0), this.top), side = TILE * 2 ** level;
    const [left, top] = view.toImage(0, 0), [right, bottom] = view.toImage(view.canvas.width, view.canvas.height);
    this.isSettled = true;
    for (let row = Math.max(Math.floor(top / side), 0); row * side < Math.min(bottom, this.height); row++) {
      for (let column = Math.max(Math.floor(left / side), 0); column * side < Math.min(right, this.width); column++) {
        this.#drawTile(pen, view, { level, row, column });
      }
    }
    for (const key of [...this.tiles.keys()].slice(0, -MOST_TILES)) this.tiles.delete(key);
  }

  #box({ level, row, column }) {
    const side = TILE * 2 ** level, x = column * side, y = row * side;
    return [x, y, Math.min(side, this.width - x), Math.min(side, this.height - y)];
  }

  #tile(place) {
    const key = `${place.level}/${place.row}/${place.column}`, tile = this.tiles.get(key) ?? { place };
    this.tiles.delete(key); // those in use stay last
    this.tiles.set(key, tile);
    return tile;
  }

  #drawTile(pen, view, place) {
    const tile = this.#tile(place), wanted = this.address(place), box = this.#box(place);
    if (tile.shows !== wanted) {
      this.isSettled = false;
      if (!tile.isLoading) this.#load(tile, wanted, view);
    }
    if (tile.picture) return pen.drawImage(tile.picture, ...view.place(box));
    for (let up = 1; place.level + up <= this.top; up++) {
      const coarse = this.tiles.get(`${place.level + up}/${place.row >> up}/${place.column >> up}`);
      if (!coarse?.picture) continue;
      const [x, y, width, height] = this.#box(coarse.place), across = coarse.picture.width / width, down = coarse.picture.height / height;
      return pen.drawImage(coarse.picture, (box[0] - x) * across, (box[1] - y) * down, box[2] * across, box[3] * down, ...view.place(box));
    }
    for (const [row, column] of [[0, 0], [0, 1], [1, 0], [1, 1]]) {
      const fine = this.tiles.get(`${place.level - 1}/${2 * place.row + row}/${2 * place.column + column}`);
      if (fine?.picture) pen.drawImage(fine.picture, ...view.place(this.#box(fine.place)));
    }
  }

  async #load(tile, address, view) {
    const picture = Object.assign(new Image(), { src: address });
    tile.isLoading = true;
    try {
      await picture.decode();
      Object.assign(tile, { picture, shows: address });
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 3000)); // then it is asked for again
    }
    tile.isLoading = false;
    view.refresh();
  }
}

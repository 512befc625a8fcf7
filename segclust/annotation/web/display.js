// The controls for channels and contrast. They change what is shown, and never what is learned.
import { $, make } from "./elements.js";

const PRIMARIES = ["Red", "Green", "Blue"];

export class DisplayControls {
  bands = [0];
  #channels = null;

  constructor(onChange) {
    this.onChange = onChange;
    $("#black").oninput = $("#gain").oninput = onChange;
    $("#auto-contrast").onclick = () => {
      $("#black").value = $("#gain").value = 0;
      onChange();
    };
  }

  /** The part of a picture tile's address that they decide. */
  get query() {
    return { bands: this.bands.join(), black: $("#black").value, gain: 2 ** $("#gain").value };
  }

  /** The choice holds for all images with the same channels. */
  fitTo({ channels, bands }) {
    if (JSON.stringify(channels) === this.#channels) return;
    this.#channels = JSON.stringify(channels);
    this.bands = bands;
    const options = () => channels.map((name, band) => new Option(name, band));
    const single = make("select", { aria: { label: "Channel" } }, new Option("in colour", ""), ...options());
    const mixed = bands.length > 1 ? bands : [0, 1, 2].slice(0, channels.length);
    const mixers = channels.length > 3 ? PRIMARIES.map((_, at) => Object.assign(make("select", {}, ...options()), { value: mixed[at] ?? 2 })) : [];
    const labels = mixers.map((mixer, at) => make("label", {}, PRIMARIES[at], mixer));
    const showMixers = () => labels.forEach((label) => (label.hidden = single.value !== ""));
    single.value = bands.length > 1 ? "" : bands[0];
    for (const select of [single, ...mixers]) {
      select.onchange = () => {
        this.bands = single.value ? [+single.value] : mixers.length ? mixers.map(({ value }) => +value) : mixed;
        showMixers();
        select.blur(); // the keys are for painting
        this.onChange();
      };
    }
    showMixers();
    $("#channels").replaceChildren(...(channels.length > 1 ? [make("label", {}, "Channel", single), ...labels] : []));
  }
}

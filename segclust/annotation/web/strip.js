// The strip of all the images: how sure each result is, and which ones the last strokes changed.
import { address } from "./connection.js";
import { $, make, shareBar } from "./elements.js";

const DOUBTFUL = 0.5, NOTICEABLE = 0.01;

export class Strip {
  samples = [];
  #marked = new Set();
  #waiting = new Set(); // in view, and without a thumbnail
  #isLoading = false;

  constructor(names, onChoose) {
    this.names = names;
    this.buttons = names.map((name, image) => make("button", { className: "image", image, onclick: () => onChoose(image) },
      make("span", { className: "picture" }), shareBar([]), make("span", { className: "text" }, name),
      make("span", { className: "text doubt faint" }, "\u00a0"), make("span", { className: "tags" })));
    const observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting && !target.hasThumbnail) this.#waiting.add(target);
        else this.#waiting.delete(target);
      }
      this.#loadThumbnails();
    });
    for (const button of this.buttons) {
      $("#strip").append(button);
      observer.observe(button);
    }
    $("footer").hidden = names.length === 1;
  }

  select(image) {
    this.buttons[this.current]?.removeAttribute("aria-current");
    this.current = image;
    const button = this.buttons[image], strip = $("#strip");
    button.setAttribute("aria-current", true);
    const gap = button.getBoundingClientRect().left - strip.getBoundingClientRect().left;
    if (gap < 0 || gap + button.offsetWidth > strip.clientWidth) strip.scrollLeft += gap - strip.clientWidth / 2;
  }

  update({ samples, marked, sampled, freshSince }) {
    const touched = new Set([...this.#marked, ...marked, ...Object.keys(samples).map(Number)]);
    this.#marked = new Set(marked);
    Object.assign(this.samples, samples);
    for (const image of touched) this.#describe(image);
    this.samples.forEach(({ version }, image) => this.buttons[image].classList.toggle("is-stale", version < (freshSince ?? Infinity)));
    $("#sampled").textContent = sampled < this.names.length ? `checked ${sampled} of ${this.names.length}` : `${this.#marked.size} of ${this.names.length} painted`;
    $("#least-sure").disabled = this.leastSure() === undefined;
  }

  /** The other image with the highest doubt. Those without strokes come first. */
  leastSure() {
    const rank = (image) => this.samples[image].doubt - this.#marked.has(image);
    const others = Object.keys(this.samples).map(Number).filter((image) => image !== this.current && !this.samples[image].error);
    return others.sort((one, other) => rank(other) - rank(one))[0];
  }

  #describe(image) {
    const button = this.buttons[image], { error, doubt, doubts, changed, classes = [] } = this.samples[image] ?? {};
    const line = button.querySelector(".doubt");
    button.querySelector(".bar").replaceWith(shareBar(classes));
    button.title = [this.names[image], error, ...(doubts ?? [])].filter(Boolean).join("\n");
    line.textContent = error ? "failed" : typeof doubt === "number" ? `doubt ${doubt.toFixed(2)}` : "\u00a0";
    line.className = `text doubt ${error || doubt >= DOUBTFUL ? "alert" : "faint"}`;
    const tags = [
      this.#marked.has(image) && make("span", {}, "painted"),
      changed >= NOTICEABLE && make("span", { className: "changed" }, `${Math.round(100 * changed)}% changed`),
    ];
    button.querySelector(".tags").replaceChildren(...tags.filter(Boolean));
  }

  /** One at a time: a large image is slow, and a browser has few connections to spare. */
  async #loadThumbnails() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    for (const button of this.#waiting) {
      const picture = make("img", { src: address(`thumbnail/${button.image}`) }), place = button.querySelector(".picture");
      this.#waiting.delete(button);
      button.hasThumbnail = true;
      await picture.decode().then(() => (place.style.backgroundImage = `url("${picture.src}")`), () => (place.textContent = "cannot be read"));
    }
    this.#isLoading = false;
  }
}

// The parts of the page that only show the server's state, and send changes to it.
import { address } from "./connection.js";
import { $, copyButton, counted, make, percent, shareBar, swatch } from "./elements.js";

const DOUBTFUL = 0.5, MOST_SHARES = 12;
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Fills `element` anew only if `data` has changed, so that a field that is being typed in or a list that is open stays. */
function rebuild(element, data, children) {
  const text = JSON.stringify(data);
  if (element.built !== text) element.replaceChildren(...children().filter(Boolean));
  element.built = text;
}

export function showClasses({ classes }, chosen, { choose, send }) {
  const row = ({ number }, place) => {
    const name = make("input", { type: "text", maxLength: 100, aria: { label: "Name" } });
    const colour = make("input", { type: "color", title: "Colour", aria: { label: "Colour" } });
    name.onchange = async () => {
      if (!(await send("class", { number, name: name.value })) || !name.value.trim()) name.value = name.saved;
    };
    name.addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && name.blur());
    name.onmousedown = (event) => {
      if (document.activeElement === name) return;
      event.preventDefault();
      // A first click only chooses a class that has its name, so the keys stay free for painting.
      if (name.closest(".is-chosen") || /^class \d+$/.test(name.value)) {
        name.focus();
        name.select();
      }
    };
    colour.onchange = () => send("class", { number, colour: colour.value });
    const remove = make("button", { className: "remove", title: "Remove this class and its strokes", aria: { label: "Remove" } }, "✕");
    remove.onclick = () => send("remove_class", { number });
    const title = `Paint label ${number}${place < 9 ? ` (key ${place + 1})` : ""}`;
    return make("div", { className: "class", onclick: (event) => event.target !== remove && choose(number) },
      make("button", { className: "choose", title }, String(number)), colour, name, remove);
  };
  rebuild($("#classes"), classes.map(({ number }) => number), () => classes.map(row));
  classes.forEach(({ number, name, colour }, place) => {
    const element = $("#classes").children[place];
    element.classList.toggle("is-chosen", number === chosen);
    element.querySelector(".choose").setAttribute("aria-pressed", number === chosen);
    element.style.setProperty("--colour", colour);
    for (const [field, value] of [[element.querySelector("[type=text]"), name], [element.querySelector("[type=color]"), colour]]) {
      if (field.saved !== value) field.value = field.saved = value;
    }
  });
}

export function showHint({ classes, isTaught, originals }, tool) {
  const painted = classes.find(({ isMarked }) => isMarked), next = classes.find(({ isMarked }) => !isMarked);
  let hint = "Is the result right? Then press Label all. If not, paint a short stroke of each class.";
  const named = (number) => `“${classes.find((each) => each.number === number)?.name ?? `class ${number}`}”`;
  if (tool === "outline") hint = `Draw round a few whole objects, touching ones too. They are ${named(2)}. Paint ${named(1)} where there is none.`;
  else if (isTaught) hint = "Paint where the result is wrong, then look at the least sure image.";
  else if (painted) hint = `Now paint ${next ? `“${next.name}”` : "a second class"} too. Two classes are needed to learn from.`;
  $("#hint").textContent = hint + (originals.length ? ` Your first change saves what was drawn before as GeoJSON, and keeps its files in ${originals.join(" and ")}.` : "");
}

export function showResult({ result, classes, isTaught, objects, drawn }, header) {
  const shares = result?.classes ?? [], isPartial = result?.progress < 1;
  const row = (entry) => make("p", {}, swatch(entry.colour), entry.name, make("span", { className: "end" }, percent(entry.share)));
  $("#guessed").hidden = isTaught;
  $("#shares").replaceChildren(shareBar(shares), ...shares.slice(0, MOST_SHARES).map(row));
  if (isPartial && result.progress > 0 && header?.size.width * header?.size.height * header?.slices > 4e6) {
    $("#shares").append(make("p", { className: "faint" }, `of the ${Math.floor(100 * result.progress)}% that is labelled so far`));
  }
  const choices = drawn.outlines.length ? [] : [["", "nothing"], ["bright", "bright objects"], ["dark", "dark objects"]];
  choices.push(...(isTaught ? classes.filter(({ isMarked }) => isMarked).map(({ number, name }) => [`${number}`, name]) : shares.map(({ label, name }) => [`${label}`, name])));
  if (objects && !choices.some(([value]) => value === objects)) choices.push([objects, `class ${objects}`]);
  rebuild($("#objects"), [choices, objects], () => choices.map(([value, text]) => new Option(text, value, false, value === (objects ?? ""))));
  const count = objects && result?.count;
  $("#count").textContent = typeof count === "number" ? counted(count, "object") : "";
  $("#count").className = result?.isCounted ? "" : "faint";
  const reasons = (result?.doubt >= DOUBTFUL ? result.doubts : []).map((text) => text.split(/(?<=\.) /)[0]); // their advice is for the terminal
  const notes = [typeof count === "string" && count, ...reasons, ...(header?.warnings ?? [])];
  rebuild($("#doubts"), notes, () => notes.map((text) => text && make("p", {}, sentence(text))));
}

export function showAlternatives({ alternatives, options, isTaught, isSearching }, image, send) {
  const button = ({ title, options: own }, place) => make("button",
    { title: own.join(" "), aria: { pressed: own.join() === options.join() }, onclick: () => send("alternative", { image, place }) },
    make("img", { src: address(`thumbnail/${image}/${place}`), alt: "" }), title);
  $("#alternatives-section").hidden = isTaught;
  const isListed = alternatives.some((each) => each.options.join() === options.join());
  $("#picked").textContent = options.length && !isListed ? `Picked for all images: ${options.join(" ")}` : "";
  $("#searching").hidden = !isSearching;
  rebuild($("#alternatives"), [image, alternatives, options], () => alternatives.map(button));
}

export class BatchDialog {
  #wasRunning = false;

  constructor({ send, tell }) {
    const start = (force) => send("label_all", { force });
    $("#label-all").onclick = () => start(false);
    $("#force").onclick = () => start(true);
    $("#stop").onclick = () => tell("stop");
    $("#back").onclick = () => $("#batch").close();
    $("#batch").addEventListener("cancel", (event) => this.#wasRunning && event.preventDefault());
    $("#line").append(copyButton($("#line code")));
    $("#review").href = address("results/index.html");
  }

  update({ batch }) {
    if (!batch) return;
    const { isRunning, isStopped, labelled, failed, total } = batch, hasEnded = this.#wasRunning && !isRunning;
    if (isRunning && !$("#batch").open) $("#batch").showModal();
    const outcome = `${isStopped ? "Stopped. " : ""}Labelled ${labelled} of ${counted(total, "image")}${failed ? `; ${failed} failed` : ""}`;
    $("#batch-title").textContent = isRunning ? `Labelling: ${labelled + failed} of ${counted(total, "image")}` : outcome + (batch.page ? `, in ${batch.out}` : "");
    if (isRunning && !(labelled + failed)) $("#batch progress").removeAttribute("value");
    else $("#batch progress").value = (labelled + failed) / total;
    rebuild($("#batch-messages"), batch.messages, () => batch.messages.map((text) => make("p", { className: text.startsWith("Error") ? "" : "faint" }, text)));
    if ($("#line code").textContent !== batch.line) $("#line code").textContent = batch.line;
    $("#stop").hidden = !isRunning;
    $("#back").hidden = isRunning;
    $("#review").hidden = !batch.page;
    $("#force").hidden = isRunning || isStopped || !failed || batch.isForced;
    this.#wasRunning = isRunning;
    if (hasEnded && batch.page && !document.hidden) window.open($("#review").href, "review"); // if the browser lets it
  }
}

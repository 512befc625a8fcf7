// Building elements and printing numbers. Users' text enters a page only as text nodes.

export const $ = (selector) => document.querySelector(selector);

/** An element with these properties. `style` and `aria` are objects; children that are false or null are left out. */
export function make(tag, { style = {}, aria = {}, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(aria)) element.setAttribute(`aria-${name}`, value);
  element.append(...children.filter(Boolean));
  return element;
}

export const swatch = (colour) => make("span", { className: "swatch", style: { "background-color": colour } });
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

export function figure(value) {
  const isWhole = Number.isInteger(value) || Math.abs(value) >= 1000;
  return value.toLocaleString("en", isWhole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

/** A bar that is divided by the shares of `classes`. */
export function shareBar(classes) {
  const part = ({ colour, share }) => make("span", { style: { "background-color": colour, width: `${100 * share}%` } });
  return make("span", { className: "bar" }, ...classes.map(part));
}

/** Whether a key belongs to the field that has the focus, and is no shortcut. */
export function isTyping(event) {
  const field = event.target;
  if (field.matches("[type=range]")) return event.key.startsWith("Arrow");
  return field.matches("select, textarea, input:not([type=checkbox], [type=color])");
}

/** Selects `code`'s text and copies it. */
export function copyButton(code) {
  const button = make("button", {}, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent).then(() => (button.textContent = "Copied"), () => {});
  };
  return button;
}

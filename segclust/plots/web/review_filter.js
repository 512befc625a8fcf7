// The review page's filter: words, and comparisons such as `objects>30`, `share_2 <= 40%` or `1..5`. All must hold.
import { figure } from "./elements.js";

const NUMBER = String.raw`-?(?:\d{1,3}(?:[ '’]\d{3})+(?!\d)|\d[\d.,]*\d|\d|[.,]\d+)(?:e[-+]?\d+)?(?:\s*%)?`;
const COMPARISON = new RegExp(String.raw`(?:(<=|>=|!=|==|<|>|=|≤|≥)\s*(${NUMBER})(?![\d.]*\.\.)|(?:[=:]\s*|(?<![^\s]))(${NUMBER})\s*\.\.\s*(${NUMBER}))`, "gu");
const SIGNS = { "==": "=", "≤": "<=", "≥": ">=", "!=": "<>" };
const SIGN_WORDS = { "<": "below", "<=": "at most", ">": "above", ">=": "at least", "=": "equal to", "<>": "other than" };

export const isShare = (column) => /^share_|_share$|^left_out$/.test(column);
export const isMissing = (value) => value === null || value === undefined || value === "";

/** Commas before groups of three digits are thousands, as this page prints them. Any other comma is a decimal one. */
function parseNumber(text) {
  const digits = text.replace(/[\s'’%]/g, "");
  if (/^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(digits)) return Number(digits.replaceAll(",", ""));
  return Number(digits.includes(",") ? digits.replaceAll(".", "").replace(",", ".") : digits);
}

/** Shares are typed as they are shown, in percent. Only numbers that are all below 1, and have no %, are fractions. */
function parseBounds(texts, areShares) {
  const numbers = texts.map(parseNumber);
  const inPercent = texts.some((text) => text.includes("%")) || (areShares && (numbers[0] >= 1 || numbers.at(-1) > 1));
  return inPercent ? numbers.map((number) => +(number / 100).toPrecision(12)) : numbers;
}

/** What can be compared: each column, and the share of each class by its name. */
function fieldsOf({ columns, cards }) {
  const fields = columns.map((name, at) => ({ name, isShare: isShare(name), values: (card) => [card.cells[at]] }));
  const names = new Set(cards.flatMap((card) => card.classes ?? []).map((entry) => entry.name).filter(Boolean));
  const shares = (name) => (card) => (card.classes ?? []).filter((entry) => entry.name === name).map((entry) => entry.share);
  return [...fields, ...[...names].map((name) => ({ name, isShare: true, values: shares(name) }))];
}

/** A comparison that names no column is about the figures on the cards. */
function unnamedField(fields, hasPercent) {
  if (hasPercent) return { name: "any share", isShare: true, values: (card) => (card.classes ?? []).map((entry) => entry.share) };
  return fields.find(({ name }) => name === "objects") ?? { name: "any column", values: (card) => card.cells };
}

/** The field whose name ends `text`, and the text before it. */
function namedField(fields, text) {
  const loose = (name) => name.toLowerCase().replaceAll("_", " ");
  const named = fields.filter(({ name }) => ` ${loose(text)}`.endsWith(` ${loose(name)}`));
  const [field] = named.sort((one, other) => other.name.length - one.name.length);
  return [field, field ? text.slice(0, -field.name.length) : text];
}

function comparison(field, sign, texts) {
  const [low, high] = parseBounds(texts, field.isShare);
  const shown = (bound) => (field.isShare ? `${figure(100 * bound)}%` : figure(bound));
  const holds = sign ? (value) => sign.includes(value < low ? "<" : value > low ? ">" : "=") : (value) => low <= value && value <= high;
  // A share is compared as it is shown, to a tenth of a percent, where the question is one of equality.
  const rounded = (value) => (field.isShare && (sign === "=" || sign === "<>") ? +value.toFixed(3) : value);
  return {
    words: `${field.name} ${sign ? `${SIGN_WORDS[sign]} ${shown(low)}` : `from ${shown(low)} to ${shown(high)}`}`,
    passes: (card) => field.values(card).some((value) => typeof value === "number" && holds(rounded(value))),
  };
}

function containing(field, word) {
  const values = field ? field.values : (card) => [card.title, ...card.cells.filter((cell) => typeof cell === "string")];
  return {
    words: `${field ? field.name : "text"} with “${word}”`,
    passes: (card) => values(card).some((value) => !isMissing(value) && String(value).toLowerCase().includes(word)),
  };
}

/** Gives `passes(card)`, and either `words` that say how the text was understood or a `problem`. */
export function parseFilter(typed, column, data) {
  const fields = fieldsOf(data), chosen = fields.find(({ name }) => name === column), text = typed.toLowerCase();
  const terms = [], addWords = (words) => terms.push(...words.split(/\s+/).filter((word) => !/^(and|&+|,|)$/.test(word)).map((word) => containing(chosen, word)));
  let end = 0;
  for (const match of text.matchAll(COMPARISON)) {
    const [whole, sign, ...numbers] = match, texts = numbers.filter(Boolean), before = text.slice(end, match.index);
    const [named, rest] = namedField(fields, before.trimEnd()), stranger = !named && before.match(/[\p{L}\d_]+$/u);
    if (stranger) return { passes: () => false, problem: `There is no column “${stranger[0]}”. Use one of: ${fields.map(({ name }) => name).join(", ")}.` };
    if (texts.map(parseNumber).some(Number.isNaN)) return { passes: () => false, problem: `“${whole.trim()}” has no number that can be read.` };
    addWords(rest);
    terms.push(comparison(named ?? chosen ?? unnamedField(fields, whole.includes("%")), SIGNS[sign] ?? sign, texts));
    end = match.index + whole.length;
  }
  addWords(text.slice(end));
  return { passes: (card) => terms.every((term) => term.passes(card)), words: terms.map((term) => term.words).join(" and ") };
}

// Reading a typed list into a spec's values, and writing one back. The service checks the values themselves.

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
const WORDS = new Map([
  ["true", true],
  ["false", false],
  ["null", null],
]);

export const readNumber = (text) => (NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : text);
const readItem = (text) => (WORDS.has(text) ? WORDS.get(text) : readNumber(text));

/** Throws where a comma could be a decimal mark or a thousands separator, as in 0,5 or 20,000. */
export function readItems(text) {
  if (text.startsWith("[")) return readJson(text);
  const tight = [...text.matchAll(/([\d.]*\d),(?=(\d[\d.]*))/g)].filter(([, a, b]) => !`${a}${b}`.includes("."));
  const isAllCommas = !/[;\s]/.test(text) && text.split(",").length > 2;
  const doubtful = tight.find(([, , after]) => !isAllCommas || /^(0\d+|\d{3})$/.test(after));
  if (doubtful) {
    const [, before, after] = doubtful;
    const one = after.length === 3 && before !== "0" ? `${before}${after}` : `${before}.${after}`;
    throw new Error(`${before},${after} could be one number or two. Write ${one}, or put a space after the comma.`);
  }
  return text
    .split(/[,;\s]+/)
    .filter(Boolean)
    .map(readItem);
}

export function readJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("This is not valid JSON.");
  }
}

/** As plain items where they would read back the same, and otherwise as JSON. */
export function writeItems(value) {
  const items = [value].flat();
  const isPlain = items.every((item) => item === null || (typeof item !== "object" && !/[,;\s[]/.test(item)));
  return isPlain ? items.map(String).join(", ") : JSON.stringify(items);
}

export function readCounts(text) {
  const range = text.match(/^(\S+) to (\S+) (step|num) (\S+)$/);
  if (range) return { start: readNumber(range[1]), stop: readNumber(range[2]), [range[3]]: readNumber(range[4]) };
  return text === "all" ? text : readItems(text);
}

export const writeCounts = (value) =>
  value.start
    ? `${value.start} to ${value.stop} ${value.step ? `step ${value.step}` : `num ${value.num}`}`
    : writeItems(value);

/** One number is a count of seeds, so a single seed is written as [7]. */
export function readSeeds(text) {
  const items = readItems(text);
  return items.length === 1 && !text.startsWith("[") ? items[0] : items;
}

export const writeSeeds = (value) => (Array.isArray(value) && value.length === 1 ? `[${value}]` : writeItems(value));

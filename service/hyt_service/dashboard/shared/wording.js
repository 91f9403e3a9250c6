// The service's sentences also serve the terminal. Here they name the page's controls, and the user's own file.

import { html } from "../vendor/htm-preact.js";
import { changeView, current } from "./address.js";

/** The parts that a column of a table can play, by the option that sets each. */
export const PARTS = {
  tokens: "amount of data",
  value: "value",
  size: "model size",
  compute: "compute",
  seed: "seed",
  group: "curve",
  best_over: "take the best",
  pool: "pool",
};
const CONTROLS = {
  ...PARTS,
  complement: "Higher is better",
  compare_by: "Compare along",
  runs: "Runs behind each mean",
  where: "Keep only",
  metric: "Metric",
};
const ADVICE = /`(--[a-z-]+(?: [^`]*)?)`/; // as in `--group lr`

let fileName = null;

/** The service knows every upload as upload.csv or the like. A page says which file that is. */
export const setFileName = (name) => {
  fileName = name;
};

const optionOf = (flag) => flag.slice(2).replaceAll("-", "_");

export const worded = (text) =>
  text
    .replace(/\bupload\.(?:jsonl?|ndjson|csv|tsv|txt|parquet|arrow)\b/g, () => fileName ?? "the upload")
    .replace(/(?<![\w-])--[a-z][a-z-]+/g, (flag) =>
      CONTROLS[optionOf(flag)] ? `“${CONTROLS[optionOf(flag)]}”` : flag,
    );

/** A sentence in which each piece of advice is a button that follows it. */
export const Worded = ({ text }) =>
  text
    .replace(/\b([Aa])dd (?=`--)/g, (_, first) => `${first === "A" ? "C" : "c"}hoose `)
    .split(ADVICE)
    .map((piece, place) => (place % 2 ? html`<${Advice} typed=${piece} />` : worded(piece)));

function Advice({ typed }) {
  const words = typed
    .match(/(?:'[^']*'|"[^"]*"|[^\s'"])+/g)
    .map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
  const option = optionOf(words[0]);
  const columns = words.slice(1).filter((word) => word !== "--complement");
  const isComplement = words.includes("--complement");
  if (option === "runs" || !CONTROLS[option]) return worded(words[0]);
  const changes = { ...(columns.length > 0 && { [option]: columns }), ...(isComplement && { complement: "true" }) };
  const follow = () =>
    changeView(option === "where" ? { where: [...current().view.getAll("where"), ...columns] } : changes);
  const label = [
    columns.length > 0 && `${CONTROLS[option]}: ${columns.join(", ")}`,
    isComplement && CONTROLS.complement,
  ];
  return html`<button type="button" class="advice" onClick=${follow}>${label.filter(Boolean).join("; ")}</button>`;
}

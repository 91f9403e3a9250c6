// Which of the address' parameters each request to the service needs. Changing any other asks for nothing anew.

const OF_COLUMNS = ["tokens", "value", "size", "compute", "seed", "group", "best_over", "pool"];
export const OF_A_TABLE = [...OF_COLUMNS, "where", "complement", "runs", "header", "decimal", "separator", "encoding"];
export const OF_THE_NUMBERS = [
  "sweep",
  "table",
  ...OF_A_TABLE,
  "metric",
  "min_tokens",
  "max_tokens",
  "hide",
  "compare_by",
  "reference",
];
export const OF_THE_ANSWER = [...OF_THE_NUMBERS, "target"];
export const OF_FORECASTS = [...OF_THE_ANSWER, "at"];
export const OF_LAWS = [...OF_THE_NUMBERS, "at", "at_size", "flops"];
export const OF_THE_CHART = [...OF_FORECASTS, "at_size", "flops", "chart", "colour", "line", "off"];

export const narrowed = (query, names) =>
  String(new URLSearchParams([...new URLSearchParams(query)].filter(([name]) => names.includes(name))));

/** `sources` are the pairs that name the sweeps, or the table. */
export const queryOf = (sources, view, names) =>
  narrowed([...sources, ...[...view].filter(([name]) => !["sweep", "table"].includes(name))], names);

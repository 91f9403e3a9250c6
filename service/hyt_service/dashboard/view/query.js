// Which of the address' parameters each request to the service needs. Changing any other asks for nothing anew.

export const OF_THE_NUMBERS = ["sweep", "metric", "min_tokens", "max_tokens", "hide", "compare_by", "reference"];
export const OF_THE_ANSWER = [...OF_THE_NUMBERS, "target"];
export const OF_FORECASTS = [...OF_THE_ANSWER, "at"];
export const OF_THE_CHART = [...OF_FORECASTS, "chart", "colour", "line", "off"];

export const narrowed = (query, names) =>
  String(new URLSearchParams([...new URLSearchParams(query)].filter(([name]) => names.includes(name))));

export const queryOf = (ids, view, names) =>
  narrowed([...ids.map((id) => ["sweep", id]), ...[...view].filter(([name]) => name !== "sweep")], names);

// The attesa wait command for a topic, as a POSIX shell reads it.

const unseen = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

// shellWord quotes text. What cannot be seen would act on a terminal when it is pasted, so
// printf writes that. A line feed stays, since a command's output would lose it.
function shellWord(text) {
  if (/^[\w./:][\w./:=-]*$/.test(text)) return text;
  const octal = (c) => [...new TextEncoder().encode(c)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  return `'${text.replaceAll("'", "'\\''").replace(unseen, (c) => (c === "\n" ? c : `'"$(printf '${octal(c)}')"'`))}'`;
}

// testFor spells PATH=VALUE where both are plain, and otherwise JSON, which can be read in only one way.
function testFor({ path, json }) {
  const value = json.replace(/^"(.*)"$/, "$1");
  if (/^[\w.]+$/.test(path) && /^[\w.-]+$/.test(value)) return `${path}=${value}`;
  return `{${JSON.stringify(path)}:${json}}`;
}

// waitCommand waits for the topic's next message or, with a field, the next in which that has this value.
export function waitCommand(filter, field) {
  const flags = field ? ["--where", shellWord(testFor(field))] : [];
  const words = filter.startsWith("-") ? [...flags, "--", shellWord(filter)] : [shellWord(filter), ...flags];
  return ["attesa", "wait", ...words].join(" ");
}

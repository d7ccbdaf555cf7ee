// Writes requests and reads answers without changing an event's data. Node.js 18 has no JSON.rawJSON.

export type JsonObject = Record<string, unknown>;

const utf8 = new TextDecoder("utf-8", { fatal: true });
const sources = new WeakMap<object, string>();

/** Returns the bytes that an object in an answer was read from: for an event's `data`, those that were published. */
export function rawJson(value: object): Uint8Array {
  const source = sources.get(value);
  if (source === undefined) throw new TypeError("rawJson takes an object that is part of an answer, not a copy");
  return new TextEncoder().encode(source);
}

/** Is JSON.stringify, but that bytes go in as they are, that it takes a bigint, and that it refuses what it would lose. */
export function encode(value: unknown, where = "request"): string | undefined {
  if (ArrayBuffer.isView(value)) return raw(new Uint8Array(value.buffer, value.byteOffset, value.byteLength), where);
  if (value instanceof ArrayBuffer) return raw(new Uint8Array(value), where);
  if (typeof value === "bigint") return String(value);
  if (value instanceof Map || value instanceof Set || ((typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value)))) {
    throw new TypeError(`${where}: JSON cannot hold ${String(value)}`);
  }
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if ("toJSON" in value && typeof value.toJSON === "function") return encode(value.toJSON(), where);
  if (Array.isArray(value)) return `[${Array.from(value, (item, i) => encode(item, `${where}[${i}]`) ?? "null").join(",")}]`;
  const members = Object.entries(value).flatMap(([name, item]) => {
    const text = encode(item, `${where}.${name}`);
    return text === undefined ? [] : [`${JSON.stringify(name)}:${text}`];
  });
  return `{${members.join(",")}}`;
}

/** Checks the bytes first: text such as `{}, "broadcast": true` would add to the request. */
function raw(bytes: Uint8Array, where: string): string {
  try {
    const text = utf8.decode(bytes);
    JSON.parse(text);
    return text;
  } catch (cause) {
    throw new TypeError(`${where}: the bytes are not one JSON value: ${String(cause)}`, { cause });
  }
}

/** Is JSON.parse, but that an integer beyond 2^53 is a bigint, and that it remembers each object's source. */
export function decode(text: string): unknown {
  JSON.parse(text); // so that what follows may assume valid JSON
  const scalar = /[^\s,\]}]+/y;
  const punctuation = /[\s,:]*/y;
  let at = 0;

  const take = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    const taken = pattern.exec(text)?.[0] ?? "";
    at += taken.length;
    return taken;
  };
  const peek = (): string => {
    take(punctuation);
    return text.charAt(at);
  };
  const value = (): unknown => {
    const first = peek();
    const start = at;
    if (first === '"') {
      for (at++; text[at] !== '"'; at++) if (text[at] === "\\") at++;
      return JSON.parse(text.slice(start, ++at));
    }
    if (first !== "{" && first !== "[") {
      const token = take(scalar);
      return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? BigInt(token) : JSON.parse(token);
    }
    const items: unknown[] = [];
    for (at++; !"]}".includes(peek()); ) items.push(first === "[" ? value() : [value(), value()]);
    const container = first === "[" ? items : Object.fromEntries(items as [string, unknown][]);
    sources.set(container, text.slice(start, ++at));
    return container;
  };
  return value();
}

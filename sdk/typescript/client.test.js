import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { ApiError, Client, rawJson } from "@postrider/sdk/client";

const read = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));
const { calls, data, not_json: notJson } = read("../client-cases.json");
const ok = (body = "{}") => ({ status: 200, body });

/** Returns a client of a server that gives the answers in turn and then hangs, and what that server has been sent. */
async function serve(t, ...answers) {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push({ line: `${request.method} ${request.url}`, headers: request.headers, body: String(await buffer(request)) });
    const { status, headers, body, fault } = answers.shift() ?? { fault: "hang" };
    if (fault === "lose") request.socket.destroy();
    if (fault === "cut") request.socket.end("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{}");
    if (!fault) response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { api: new Client({ url: `http://127.0.0.1:${server.address().port}/`, key: "key\n", retries: 3, backoffMs: 1 }), seen };
}

for (const { name, answers, code, status, delete: deletes = false, at_least_ms: atLeastMs = 0 } of calls) {
  test(name, async (t) => {
    const { api, seen } = await serve(t, ...answers);
    const began = performance.now();
    const outcome = await (deletes ? api.deleteWebhook("wh_1") : api.publish({ type: "a", data: {} })).catch((error) => error);
    const key = seen[0].headers["idempotency-key"];
    assert.equal(key === undefined, deletes);
    assert.deepEqual(seen, answers.map(() => seen[0]));
    assert.ok(performance.now() - began >= atLeastMs - 5); // a timer may fire a little early
    assert.equal(outcome instanceof ApiError, Boolean(code));
    if (code) assert.deepEqual([outcome.code, outcome.status, outcome.idempotencyKey], [code, status, key]);
    else assert.equal(outcome.deleted ?? outcome.id, deletes ? "wh_1" : "evt_1");
  });
}

test("every route has a method", async (t) => {
  const routes = Object.entries(read("../../proto/openapi.json").paths).flatMap(([path, verbs]) => Object.entries(verbs).map((verb) => [path, ...verb]));
  const { api, seen } = await serve(t, ...routes.map(() => ok()));
  for (const [path, verb, { operationId }] of routes) {
    await api[operationId[0].toLowerCase() + operationId.slice(1)](...Array.from(path.matchAll(/\{/g), () => "a/b c?é"), {});
    assert.equal(seen.at(-1).line, `${verb.toUpperCase()} ${path.replace(/\{\w+\}/g, "a%2Fb%20c%3F%C3%A9")}`);
  }
});

test("raw data keeps its bytes both ways", async (t) => {
  const { api, seen } = await serve(t, ok(), ok(), ok(`{"id":"data", "data": ${data} }`));
  const event = `{"type":"a","data":${data}}`;
  await api.publish({ type: "a", data: Buffer.from(`\uFEFF${data}`) });
  await api.publishBatch({ events: [{ type: "a", data: Buffer.from(data) }, { type: "b", data: { n: 2n ** 63n, at: new Date(0), no: undefined } }] });
  assert.equal(seen[0].body, event);
  assert.equal(seen[1].body, `{"events":[${event},{"type":"b","data":{"n":9223372036854775808,"at":"1970-01-01T00:00:00.000Z"}}]}`);
  assert.notEqual(seen[0].headers["idempotency-key"], seen[1].headers["idempotency-key"]);

  const stored = await api.getEvent("data");
  assert.equal(Buffer.from(rawJson(stored.data)).toString(), data);
  assert.deepEqual(stored.data, { ...JSON.parse(data), id: 9223372036854775807n });
});

test("a mistake is refused before anything is sent", async (t) => {
  const { api, seen } = await serve(t);
  for (const raw of [...notJson.map((text) => Buffer.from(text)), Buffer.from('"\xff"', "latin1")]) {
    await assert.rejects(api.publishBatch({ events: [{}, { data: raw }] }), /events\[1\].data: the bytes are not one JSON value/);
  }
  for (const id of ["", ".", "..", undefined]) await assert.rejects(api.eraseEvent(id), /\{id\} cannot be/);
  for (const n of [NaN, new Map(), new Date(NaN)]) await assert.rejects(api.publish({ type: "a", data: { n } }), /data.n: JSON cannot hold/);
  await assert.rejects(api.getUsage({ workspace: "a\r\nb" }), /Postrider-Workspace must be printable/);
  assert.throws(() => new Client({ url: "localhost:8080", key: "key" }), /URL/);
  assert.deepEqual(seen, []);
});

test("an update tells unset from null and false", async (t) => {
  const { api, seen } = await serve(t, ok());
  await api.updateWebhook("wh", { url: undefined, description: "", rate_limit: null, enabled: false });
  assert.equal(seen[0].body, '{"description":"","rate_limit":null,"enabled":false}');
});

test("options apply to their client or call alone", async (t) => {
  const { api, seen } = await serve(t, ok(), ok());
  await api.withOptions({ workspace: "acme" }).retryDelivery("d", { idempotencyKey: "mine" });
  await api.retryDelivery("d");
  assert.deepEqual(["authorization", "postrider-workspace", "idempotency-key"].map((name) => seen[0].headers[name]), ["Bearer key", "acme", "mine"]);
  assert.equal(seen[1].headers["postrider-workspace"], undefined);
});

test("an iterator crosses empty pages", async (t) => {
  const pages = ['{"deliveries":[{"id":"1"}],"next_offset":"a+"}', '{"deliveries":[],"next_offset":"b"}', '{"deliveries":[{"id":"2"}],"next_offset":null}'];
  const { api, seen } = await serve(t, ...pages.map(ok));
  const ids = [];
  for await (const { id } of api.iterDeliveries({ since: new Date(0) })) ids.push(id);
  assert.deepEqual(ids, ["1", "2"]);
  assert.equal(seen[1].line, "GET /v1/webhook-deliveries?since=1970-01-01T00%3A00%3A00.000Z&offset=a%2B");
});

test("a call ends at its timeout or with its signal", async (t) => {
  const { api } = await serve(t, { status: 503 });
  await assert.rejects(api.getUsage({ backoffMs: 3_600_000, signal: AbortSignal.timeout(100) }), { code: "cancelled" });
  await assert.rejects((await serve(t)).api.getUsage({ timeoutMs: 10, retries: 0 }), { code: "timeout" });
});

test("consume acknowledges what was handled through an outage and a stop", async (t) => {
  const acked = ok('{"ignored":[]}');
  const pulled = (...ids) => ok(JSON.stringify({ deliveries: ids.map((id) => ({ id })) }));
  const { api, seen } = await serve(t, pulled("good", "bad"), { fault: "lose" }, acked, pulled("last", "left"), acked);
  const stop = new AbortController();
  const reported = [];
  const handle = async ({ id }) => {
    if (id === "bad") throw new Error("not now");
    if (id === "last") stop.abort();
  };
  await api.withOptions({ retries: 0 }).consume("wh", handle, { signal: stop.signal, onError: (error) => reported.push(error.code ?? error.message) });
  assert.deepEqual(reported, ["not now", "connection_failed"]);
  assert.deepEqual([seen[2].body, seen[4].body], ['{"delivery_ids":["good"]}', '{"delivery_ids":["last"]}']);
});

test("consume ends on a refusal, or during a long poll", async (t) => {
  const { api } = await serve(t, { status: 401, body: '{"code":"unauthenticated"}' });
  await assert.rejects(api.consume("wh", assert.fail), { code: "unauthenticated" });
  await api.withOptions({ timeoutMs: 1, retries: 0 }).consume("wh", assert.fail, { signal: AbortSignal.timeout(100), onError: assert.fail });
});

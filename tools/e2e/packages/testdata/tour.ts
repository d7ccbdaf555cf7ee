// The TypeScript client's tour; see takeTour.
import assert from "node:assert/strict";

import { verifyWebhook } from "@postrider/sdk";
import { ApiError, Client, type PublishRequest, type PulledDelivery, rawJson } from "@postrider/sdk/client";

const { POSTRIDER_URL: url = "", POSTRIDER_KEY: key = "", WORKSPACE: id = "", RECEIVER: receiver, DATA: text = "" } = process.env;
const [data, subject, hourMs] = [new TextEncoder().encode(text), "orders/1 ?#%é:x", 3_600_000];
const operator = new Client({ url, key, backoffMs: 10 });
await operator.createWorkspace({ id, name: "Tour", profile: "raw", metadata: { a: "1", b: "2" } });
assert.deepEqual((await operator.updateWorkspace(id, { metadata: { a: null } })).metadata, { b: "2" });

const acting = operator.withOptions({ workspace: id });
const customer = new Client({ url, key: (await acting.createWorkspaceKey(id)).key ?? "" });
let hook = await acting.createWebhook({ url: receiver, events: ["order.*"], description: "note", rate_limit: 50 });
hook = await acting.updateWebhook(hook.id, { rate_limit: null });
assert.deepEqual([hook.rate_limit, hook.description, hook.enabled], [null, "note", true]);
const queue = await customer.createWebhook({ destination: { type: "pull" }, events: ["order.*"] });

const event: PublishRequest = { workspace_id: id, type: "order.paid", subject, data, expires_at: new Date(Date.now() + hourMs) };
const published = await acting.publish(event);
assert.ok(published.duplicate);
assert.equal((await operator.publishBatch({ events: [event, event] })).results.length, 2);

const stop = new AbortController();
const bodies: string[] = [];
const reports: string[] = [];
function handle({ body, headers }: PulledDelivery): void {
  if (bodies.push(body) === 4) stop.abort();
  verifyWebhook({ body, headers, secrets: queue.secret });
  if (bodies.length === 1) throw new Error("not now");
}
await customer.consume(queue.id, handle, { signal: stop.signal, leaseMs: 10_000, onError: (error) => reports.push(String(error)) });
assert.deepEqual([bodies, reports], [[text, text, text, text], ["Error: not now"]]);

const stored = (await customer.getEvent(published.id)).data;
assert.deepEqual([rawJson(stored), stored.id], [data, 9223372036854775807n]);
assert.deepEqual(rawJson((await customer.getFeedEvent(subject)).data), data);
const statuses: string[] = [];
for await (const { status } of customer.iterDeliveries({ subscription_id: queue.id, limit: 2, since: new Date(Date.now() - hourMs) })) statuses.push(status);
assert.deepEqual(statuses, ["delivered", "delivered", "delivered"]);

const exported: unknown[] = [];
for await (const page of operator.iterExport({ workspace_id: id, secrets: true, limit: 1 })) exported.push(...page.subscriptions.map((item) => item.id));
assert.deepEqual(exported, [hook.id, queue.id]);
const unmatched = await operator.publish({ workspace_id: id, type: "user.left", data: {} });
await acting.eraseEvent(unmatched.id);
await assert.rejects(customer.getEvent(unmatched.id), { code: "not_found" });

// The attempt whose answer is lost deletes it.
await assert.rejects(customer.deleteWebhook(queue.id), { code: "not_found" });
await assert.rejects(customer.getWebhook(queue.id), { code: "not_found" });
// @ts-expect-error The types require `events` too.
const invalid: unknown = await customer.createWebhook({ url: receiver }).catch((error: unknown) => error);
assert.ok(invalid instanceof ApiError);
assert.deepEqual([invalid.status, invalid.code, invalid.errors[0]?.field], [400, "invalid_request", "events"]);
console.log("done");

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { verifyWebhook, WebhookVerificationError } from "@postrider/sdk";

const vectors = JSON.parse(readFileSync(process.env.VECTORS ?? new URL("../vectors.json", import.meta.url), "utf8"));
const verify = (vector, changes) => verifyWebhook({ ...vector, now: new Date(vector.now * 1000), ...changes });

for (const vector of vectors) {
  test(`${vector.profile}: ${vector.name}`, () => {
    for (const body of [vector.body, Buffer.from(vector.body), new TextEncoder().encode(vector.body).buffer]) {
      if (vector.fails) assert.throws(() => verify(vector, { body }), (e) => e instanceof WebhookVerificationError && e.check === vector.fails);
      else assert.deepEqual(verify(vector, { body }), JSON.parse(vector.body));
    }
  });
}

test("parsed JSON is named as the mistake", () => {
  assert.throws(() => verify(vectors[0], { body: JSON.parse(vectors[0].body) }), /raw body.*not parsed JSON/);
});

test("it takes the Fetch API's headers, and one secret without a list", () => {
  assert.ok(verify(vectors[0], { headers: new Headers(vectors[0].headers), secrets: vectors[0].secrets[0] }));
});

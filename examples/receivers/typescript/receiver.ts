// A receiver that applies each event once, however often it arrives. It keeps its data in Postgres.
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

import { verifyWebhook, WebhookVerificationError } from "@postrider/sdk";
import pg from "pg";

const maxBody = 2 << 20;
const secrets = [process.env.WEBHOOK_SECRET, process.env.OLD_WEBHOOK_SECRET];

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
db.on("error", console.error); // or losing an idle connection would end the process
await db.query(`
  CREATE TABLE IF NOT EXISTS seen (event_id text PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS tally (type text PRIMARY KEY, events integer NOT NULL)`);

// The id and the effect commit together, so a crash leaves both or neither.
async function applyOnce(eventId: string, event: { type: string }): Promise<string> {
  const tx = await db.connect();
  try {
    await tx.query("BEGIN");
    const { rowCount } = await tx.query("INSERT INTO seen VALUES ($1) ON CONFLICT DO NOTHING", [eventId]);
    if (rowCount) await tx.query("INSERT INTO tally VALUES ($1, 1) ON CONFLICT (type) DO UPDATE SET events = tally.events + 1", [event.type]);
    await tx.query("COMMIT");
    tx.release();
    return rowCount ? "applied" : "duplicate";
  } catch (error) {
    tx.release(true); // closing the connection rolls back
    throw error;
  }
}

async function receive(request: IncomingMessage): Promise<number> {
  if (!(Number(request.headers["content-length"]) <= maxBody)) return 413;
  try {
    const event = verifyWebhook<{ type: string }>({ body: await buffer(request), headers: request.headers, secrets });
    const eventId = String(request.headers["webhook-id"]);
    console.log(await applyOnce(eventId, event), eventId);
    return 204;
  } catch (error) {
    console.error(String(error));
    return error instanceof WebhookVerificationError ? 401 : 500;
  }
}

const server = createServer((request, response) => void receive(request).then((status) => response.writeHead(status).end()));
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => {
  console.log(`listening at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});

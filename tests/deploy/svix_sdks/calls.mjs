// Makes every supported call with Svix's stock SDK, and prints the requests that it made.
import assert from "node:assert/strict";

const [sdk, serverUrl, token, uid, url] = process.argv.slice(2);
const { Svix, messageInRaw } = await import(sdk);
// Version 2 of the SDK renamed some calls and fields.
const [upsert, setHeaders, eventTypes] =
  sdk === "svix" ? ["upsert", "setHeaders", "eventTypes"] : ["update", "updateHeaders", "filterTypes"];
const made = [];
const realFetch = globalThis.fetch;
globalThis.fetch = (target, options) => {
  assert.equal(new URL(target).origin, serverUrl);
  made.push([options.method, new URL(target).pathname]);
  return realFetch(target, options);
};
const svix = new Svix(token, { serverUrl });
const { application, authentication, endpoint, eventType, message, messageAttempt } = svix;

async function eventually(probe) {
  for (let tries = 0; tries < 1200; tries++) {
    if (await probe()) return;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  assert.fail("it did not happen");
}

const name = `${uid}.paid`;
const schemas = { 1: { type: "object", examples: [{ total: 1 }] } };
await eventType.create({ name, description: "a" });
await eventType[upsert](name, { description: "b", schemas });
assert.equal((await eventType.patch(name, { deprecated: true })).description, "b");
assert.deepEqual((await eventType.get(name)).schemas, schemas);
assert.ok((await eventType.list()).data.some((found) => found.name === name));

assert.equal((await application.create({ name: "A", uid })).id, uid);
await assert.rejects(application.create({ name: "A", uid }), { code: 409 });
assert.equal((await application.getOrCreate({ name: "other", uid })).name, "A");
await application[upsert](uid, { name: "B", metadata: { plan: "pro" } });
await application.patch(uid, { name: "C" });
assert.deepEqual((await application.get(uid)).metadata, { plan: "pro" });
assert.equal((await application.list({ order: "descending" })).data[0].name, "C");

const { id } = await endpoint.create(uid, { url, uid: "main", [eventTypes]: [name] });
await endpoint[upsert](uid, "main", { url, throttleRate: 100 });
await endpoint.patch(uid, id, { description: "d" });
assert.equal((await endpoint.get(uid, "main")).throttleRate, 100);
assert.equal((await endpoint.list(uid)).data[0].description, "d");
const rotated = await endpoint.rotateSecret(uid, id, { gracePeriodSeconds: 0 });
const { key } = await endpoint.getSecret(uid, id);
assert.equal(rotated?.key, sdk === "svix" ? key : undefined);
await endpoint[setHeaders](uid, id, { headers: { "X-A": "1", "X-B": "2" } });
await endpoint.patchHeaders(uid, id, { headers: {}, deleteHeaders: ["X-B"] });
assert.deepEqual((await endpoint.getHeaders(uid, id)).sensitive, ["X-A"]);

const sent = await message.create(uid, { ...messageInRaw(name, '{ "n": 1.10 }'), eventId: "e1" });
await eventually(async () => (await endpoint.getStats(uid, id)).success === 1);
assert.deepEqual((await message.get(uid, "e1", { withContent: true })).payload, { n: 1.1 });
assert.equal((await message.list(uid, { eventTypes: [name, "other"] })).data[0].id, sent.id);
assert.equal((await messageAttempt.listAttemptedDestinations(uid, "e1")).data[0].status, 0);
assert.equal((await messageAttempt.listAttemptedMessages(uid, id)).data[0].eventId, "e1");
await messageAttempt.resend(uid, "e1", "main");
await eventually(async () => (await messageAttempt.listByMsg(uid, "e1")).data.length === 2);
const [, attempt] = (await messageAttempt.listByEndpoint(uid, id, { withMsg: true })).data;
assert.equal(attempt.msg.id, sent.id);
await messageAttempt.expungeContent(uid, "e1", attempt.id);
assert.equal((await messageAttempt.get(uid, "e1", attempt.id)).response, "EXPUNGED");

const since = new Date(0);
assert.equal((await endpoint.recover(uid, id, { since })).task, "endpoint.recover");
assert.equal((await endpoint.replayMissing(uid, id, { since })).task, "endpoint.replay");
const task = await endpoint.bulkReplay(uid, id, { since });
assert.equal(task.task, "endpoint.bulk-replay");
await eventually(async () => (await svix.backgroundTask.get(task.id)).status === "finished");
assert.deepEqual((await endpoint.sendExample(uid, id, { eventType: name })).payload, { total: 1 });
const access = await authentication.appPortalAccess(uid, { readOnly: true });
assert.match(access.url, /dashboard/);
const customer = new Svix(access.token, { serverUrl });
await customer.authentication.logout();
await assert.rejects(customer.authentication.logout(), { code: 401 });
await authentication.expireAll(uid, {});
await svix.health.get();

await message.expungeContent(uid, "e1");
await endpoint.delete(uid, id);
await eventType.delete(name);
await application.delete(uid);
await assert.rejects(application.get(uid), { code: 404 });
console.log(JSON.stringify({ made, key }));

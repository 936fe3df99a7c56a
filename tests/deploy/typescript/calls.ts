// Calls that leave out optional fields. They are compiled against the types that are generated from
// the OpenAPI document, and are never run.
import createClient from "openapi-fetch";
import type { paths } from "./hookpost";

const client = createClient<paths>();
const tenant = { path: { tenant: "acme" } };
const endpoint = { path: { tenant: "acme", endpoint: "ep_1" } };
const event = { tenant: "acme", type: "invoice.paid", data: { total: 4200 } };
const url = "https://example.test";

export async function calls(): Promise<string | undefined> {
  await client.POST("/v1/events/batch", { body: { events: [event] } });
  await client.POST("/v1/keys", { body: { scope: "publish" } });
  await client.POST("/v1/recover", { body: {} });
  await client.PUT("/v1/tenants/{tenant}", { params: tenant, body: { name: "Acme" } });
  await client.POST("/v1/tenants/{tenant}/portal-links", { params: tenant, body: {} });
  await client.POST("/v1/tenants/{tenant}/endpoints", { params: tenant, body: { url } });
  await client.GET("/v1/tenants/{tenant}/events", { params: tenant });
  await client.PATCH("/v1/tenants/{tenant}/endpoints/{endpoint}", {
    params: endpoint,
    body: {
      retryPolicy: { delays: [1], maxAttempts: 2 },
      extraSignature: { header: "X-Signature", signs: "body", encoding: "hex" },
    },
  });
  await client.POST("/v1/tenants/{tenant}/endpoints/{endpoint}/enable", {
    params: endpoint,
    body: { recover: true },
  });
  await client.POST("/v1/tenants/{tenant}/endpoints/{endpoint}/secret/rotate", {
    params: endpoint,
    body: { overlapSeconds: 0 },
  });
  await client.POST("/v1/tenants/{tenant}/endpoints/{endpoint}/deliveries/{delivery}/report", {
    params: { path: { ...endpoint.path, delivery: "1" } },
    body: { token: "t", durationMs: 1, statusCode: 200 },
  });

  // @ts-expect-error: what is required stays required
  await client.POST("/v1/events", { body: { tenant: "acme", data: 1 } });
  return (await client.POST("/v1/events", { body: event })).data?.id;
}

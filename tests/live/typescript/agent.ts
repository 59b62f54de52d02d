// An agent on the official TypeScript clients, driven by harness/sdks.py: it connects by the
// route in its argument, then answers each line of JSON on stdin with one on stdout.

import { createInterface } from "node:readline";
import * as v2 from "@modelcontextprotocol/client";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

interface Route {
  transport: "http" | "sse" | "stdio";
  revision: string;
  url: string;
  headers: Record<string, string>;
  command: [string, ...string[]];
  env: Record<string, string>;
}

type Order =
  | { verb: "call"; name: string; arguments: Record<string, unknown> }
  | { verb: "read" | "subscribe"; uri: string }
  | { verb: "revision" | "tools" | "updates" };

interface Connection {
  client: Client | v2.Client;
  revision: string | undefined;
  subscribe(uri: string): Promise<unknown>;
}

const route: Route = JSON.parse(process.argv[2] ?? "");
const identity = { name: "live-test", version: "1" };
const overHttp = { requestInit: { headers: route.headers } };
const [command, ...args] = route.command;
const overStdio = { command, args, env: route.env };
const updates: string[] = [];

/** Version 1 of the SDK, which opens with a handshake. */
async function connectWithHandshake(): Promise<Connection> {
  const transport: Transport = {
    http: () => new StreamableHTTPClientTransport(new URL("/mcp", route.url), overHttp),
    sse: () => new SSEClientTransport(new URL("/sse", route.url), overHttp),
    stdio: () => new StdioClientTransport(overStdio),
  }[route.transport]();

  // This client tells the agreed revision only to its transport.
  let revision: string | undefined;
  const tellTransport = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => {
    revision = agreed;
    tellTransport?.(agreed);
  };

  const client = new Client(identity);
  client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => {
    updates.push(params.uri);
  });
  await client.connect(transport);
  return { client, revision, subscribe: (uri) => client.subscribeResource({ uri }) };
}

/** Version 2, the first to speak 2026-07-28. */
async function connectStateless(): Promise<Connection> {
  const transport = {
    http: () => new v2.StreamableHTTPClientTransport(new URL("/mcp", route.url), overHttp),
    sse: () => new v2.SSEClientTransport(new URL("/sse", route.url), overHttp),
    stdio: () => new v2Stdio.StdioClientTransport(overStdio),
  }[route.transport]();

  const client = new v2.Client(identity, { versionNegotiation: { mode: "auto" } });
  client.setNotificationHandler("notifications/resources/updated", ({ params }) => {
    updates.push(params.uri);
  });
  await client.connect(transport);
  return {
    client,
    revision: client.getNegotiatedProtocolVersion(),
    subscribe: (uri) => client.listen({ resourceSubscriptions: [uri] }),
  };
}

async function obey({ client, revision, subscribe }: Connection, order: Order): Promise<unknown> {
  switch (order.verb) {
    case "call":
      return client.callTool({ name: order.name, arguments: order.arguments });
    case "read":
      return client.readResource({ uri: order.uri });
    case "subscribe":
      await subscribe(order.uri);
      return null;
    case "revision":
      return revision;
    case "tools":
      return client.listTools();
    case "updates":
      return updates;
  }
}

const connection = await (route.revision === "2026-07-28" ? connectStateless() : connectWithHandshake());
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await obey(connection, JSON.parse(line))));
}
await connection.client.close();

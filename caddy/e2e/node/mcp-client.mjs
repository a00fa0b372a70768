// Drives one official TypeScript MCP client and prints what it saw as JSON.
// Usage: node mcp-client.mjs v1|v2|v2-auto URL CALLS, with the key in API_KEY.
// CALLS is a JSON array of {name, arguments}.

const [flavour, url, calls] = process.argv.slice(2);

const { Client, StreamableHTTPClientTransport } = flavour === "v1"
  ? { ...await import("@modelcontextprotocol/sdk/client/index.js"), ...await import("@modelcontextprotocol/sdk/client/streamableHttp.js") }
  : await import("@modelcontextprotocol/client");

let version;
const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${process.env.API_KEY}` } },
  fetch(resource, init) {
    version = new Headers(init.headers).get("MCP-Protocol-Version") ?? version;
    return fetch(resource, init);
  },
});
const client = new Client({ name: "e2e", version: "1.0.0" }, flavour === "v2-auto" ? { versionNegotiation: { mode: "auto" } } : {});
await client.connect(transport);

// Listing first makes the client check each result against the tool's output schema.
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const outcomes = [];
for (const call of JSON.parse(calls)) {
  try {
    const result = await client.callTool(call);
    outcomes.push({ text: result.content[0].text, structured: result.structuredContent, isError: result.isError });
  } catch (error) {
    outcomes.push({ text: error.message, code: error.code, retryAfter: error.data?.retryAfterSeconds });
  }
}
console.log(JSON.stringify({ version, server: client.getServerVersion()?.name, tools, outcomes }));
await client.close();

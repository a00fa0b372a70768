// Drives /v1 with the official OpenAI and Anthropic SDKs. The Go test in
// ../loop scripts the provider, by prompt. Usage: node v1.mjs URL KEY
import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [url, apiKey] = process.argv.slice(2);
const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey });
const anthropic = new Anthropic({ baseURL: url, apiKey, defaultHeaders: { "anthropic-version": "2023-01-01", "anthropic-beta": "some-beta" } });

const hosted = { type: "mcp", server_label: "scirouter" };
const ask = (content, rest) => ({ model: "priced", messages: [{ role: "user", content }], ...rest });
const bothWays = [
  (params) => openai.chat.completions.create(params),
  (params) => openai.chat.completions.stream(params).finalChatCompletion(),
];

for (const complete of bothWays) {
  const loop = await complete(ask("node loop", { tools: [hosted] }));
  assert.match(loop.choices[0].message.content, /That is the answer\.$/);
  assert.equal(loop.choices[0].message.role, "assistant");
  assert.equal(loop.choices[0].message.tool_calls, undefined);
  assert.equal(loop.choices[0].finish_reason, "stop");
  assert.equal(loop.usage.total_tokens, 45);
  assert.equal(loop.scirouter.tool_rounds, 3);
  assert.deepEqual(loop.scirouter.tool_calls.map((call) => call.status), ["done", "done", "failed"]);

  const weather = { type: "function", function: { name: "weather", parameters: { type: "object" } } };
  const mixed = await complete(ask("node mixed", { tools: [hosted, weather] }));
  assert.deepEqual(mixed.choices[0].message.tool_calls.map((call) => [call.function.name, call.function.arguments]), [["weather", '{"city":"Oslo"}']]);
  assert.equal(mixed.choices[0].finish_reason, "tool_calls");

  const plain = await complete(ask("node plain", { scirouter: {} }));
  assert.equal(plain.scirouter.cost_quota, 20);
}

for (const tools of [undefined, [hosted]]) {
  await assert.rejects(openai.chat.completions.stream(ask("node broken", { tools })).finalChatCompletion(), /the provider broke/);
}

const { data } = await openai.embeddings.create({ model: "priced", input: "node" });
assert.deepEqual([...data[0].embedding], [0.5, -0.25, 1]);
const response = await openai.responses.stream({ model: "priced", input: "node" }).finalResponse();
assert.equal(response.output[0].content[0].text, "This is a scripted reply.");
await assert.rejects(openai.responses.stream({ model: "priced", input: "node broken" }).finalResponse(), /the provider broke/);

const params = ask("node messages", { max_tokens: 100 });
const message = await anthropic.messages.create(params);
assert.equal(message.scirouter.cost_quota, 40);
const streamed = await anthropic.messages.stream(params).finalMessage();
assert.deepEqual([streamed.content[0].text, streamed.usage.output_tokens], [message.content[0].text, 5]);
await assert.rejects(anthropic.messages.stream(ask("node broken", { max_tokens: 100 })).finalMessage(), /the provider broke/);

console.log("ok");

// A weather assistant: one line of standard input per turn. It knows nothing about harness.
import { createInterface } from "node:readline";
import Anthropic from "@anthropic-ai/sdk";

const MAX_TURNS = 5;
const CELSIUS = new Map([
  ["Paris", 18],
  ["北京", 26],
]);
const tools: Anthropic.Tool[] = [
  {
    name: "get_weather",
    description: "Current weather of a city.",
    input_schema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  },
];

const client = new Anthropic();

function runTool(call: Anthropic.ToolUseBlock): Anthropic.ToolResultBlockParam {
  const result = { type: "tool_result", tool_use_id: call.id } as const;
  if (call.name !== "get_weather") return { ...result, is_error: true, content: `There is no tool ${call.name}.` };
  const { city } = call.input as { city: string };
  if (!CELSIUS.has(city)) return { ...result, is_error: true, content: `There is no station in ${city}.` };
  return { ...result, content: `${CELSIUS.get(city)}°C` };
}

async function answer(messages: Anthropic.MessageParam[]): Promise<string> {
  for (let turn = 0; turn < MAX_TURNS; turn++) {
    const reply = await client.messages.create({ model: "claude-sonnet-5", max_tokens: 1024, tools, messages });
    messages.push({ role: "assistant", content: reply.content });
    if (reply.stop_reason === "end_turn") {
      return reply.content.map((block) => (block.type === "text" ? block.text : "")).join("");
    }
    if (reply.stop_reason !== "tool_use") throw new Error(`The reply stopped with ${reply.stop_reason}.`);
    messages.push({ role: "user", content: reply.content.filter((block) => block.type === "tool_use").map(runTool) });
  }
  throw new Error(`There was no answer after ${MAX_TURNS} turns.`);
}

const history: Anthropic.MessageParam[] = [];
for await (const line of createInterface({ input: process.stdin })) {
  history.push({ role: "user", content: line });
  console.log(await answer(history));
}

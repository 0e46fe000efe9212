// Act on the service's decisions from Node.js, with no packages.
// Usage: node examples/client.mjs [SOCKET]
import { createConnection } from "node:net";
import { createInterface } from "node:readline";

const path = process.argv[2] ?? "/run/vap-edge/events.sock";
const actions = new Map([
  ["take_turn", "speak"],
  ["duck", "lower the volume"],
  ["resume", "restore the volume"],
  ["yield_turn", "stop"],
]);

const socket = createConnection(path);
const send = (request) => socket.write(JSON.stringify(request) + "\n");
socket.on("error", (error) => {
  console.error(`no service at ${path} (${error.code}): start \`vap-edge run\`, or give the path of its socket`);
  process.exit(1);
});
send({ type: "subscribe", frames: false });

// One read may hold several messages, or part of one: split on lines.
createInterface({ input: socket }).on("line", (line) => {
  const message = JSON.parse(line);
  if (message.type === "hello") console.log("connected");
  else if (actions.has(message.type)) console.log(`${message.t} s: ${actions.get(message.type)}`);
});

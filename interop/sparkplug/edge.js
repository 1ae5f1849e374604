// An edge node with one device, on Eclipse Tahu's client. Its argument is the broker's URL.
// Each line of input is a number to report, or "skip" to lose a message. It prints each command.
const readline = require("readline");
const sparkplug = require("sparkplug-client");

const client = sparkplug.newClient({
  serverUrl: process.argv[2],
  username: "",
  password: "",
  groupId: "works",
  edgeNode: "line1",
  clientId: "line1",
});
let draught = -40;

function announce() {
  const rebirth = { name: "Node Control/Rebirth", type: "Boolean", value: false };
  const properties = { engUnit: { type: "String", value: "Pa" } };
  const metric = { name: "Draught", alias: 1, type: "Int16", value: draught, properties };
  client.publishNodeBirth({ timestamp: Date.now(), metrics: [rebirth] });
  client.publishDeviceBirth("oven", { timestamp: Date.now(), metrics: [metric] }, { compress: true });
}

client.on("birth", announce);
client.on("ncmd", (payload) => {
  console.log(JSON.stringify(payload.metrics.map((metric) => [metric.name, metric.value])));
  announce();
});
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  if (line === "skip") {
    client.incrementSeqNum();
    return;
  }
  draught = Number(line);
  const metrics = [{ alias: 1, type: "Int16", value: draught }];
  client.publishDeviceData("oven", { timestamp: Date.now(), metrics });
});

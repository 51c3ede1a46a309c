// Usage: node app.js PACKAGE URL SERVICE. Keeps one function busy, and another allocating, until its input ends.
/* global setInterval */
const [, , name, serverAddress, appName] = process.argv;
const pyroscope = require(name);

const kept = [];

function priceOrders() {
  let sum = 0;
  for (let i = 0; i < 3e6; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function cacheRows() {
  for (let i = 0; i < 200; i++) kept.push(new Array(10000).fill(i));
}

pyroscope.init({ serverAddress, appName, tags: { region: "north" }, flushIntervalMs: 1000 });
pyroscope.start();
cacheRows();
setInterval(priceOrders, 1);
process.stdin.on("end", () => process.exit(0)).resume();

// For each line of its input, works for that many milliseconds of CPU, in three functions that take turns.
const { createInterface } = require("node:readline");

function price(value) {
  for (let round = 0; round < 1e5; round++) value = (value * 31 + 7) | 0;
  return value;
}

function tax(value) {
  for (let round = 0; round < 1e5; round++) value = (value ^ (value >> 3)) + round | 0;
  return value;
}

function receipt(value) {
  for (let round = 0; round < 1e5; round++) value = (value << 1 ^ round) | 0;
  return value;
}

function serve(work, milliseconds) {
  let value = 1;
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1000 * milliseconds;) {
    for (let round = 0; round < 20; round++) value = work(value);
  }
  return value;
}

createInterface({ input: process.stdin }).on("line", (line) => {
  console.log(serve(price, 0.5 * line) + serve(tax, 0.3 * line) + serve(receipt, 0.2 * line));
});

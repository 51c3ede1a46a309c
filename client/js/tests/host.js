// A program for the system tests. Each line of its input is a JSON list, a command and its arguments, and gets a line.
// client/python/tests/host.py obeys the same commands, so names cross in snake case.
'use strict';

const { randomBytes } = require('node:crypto');
const { readFileSync } = require('node:fs');
const { createInterface } = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');
const stackwell = require('stackwell');

const rename = (object, change) => Object.fromEntries(Object.entries(object).map(([key, to]) => [change(key), to]));

/** Of this thread alone: the process's also holds what the upload thread and the compiler use meanwhile. */
function cpuMs() {
    process.cpuUsage(); // brings the kernel's figure up to date
    return parseInt(readFileSync('/proc/thread-self/schedstat', 'latin1')) / 1e6;
}

function burn(ms) {
    let sum = 0;
    for (const end = cpuMs() + ms; cpuMs() < end;) {
        for (let step = 0; step < 100000; step++) {
            sum += Math.sqrt(step);
        }
    }
    return sum && null;
}

function hot() {
    burn(300);
}

function warm() {
    burn(100);
}

async function instrumented() {
    stackwell.labels({ route: '/pay' }, () => {
        stackwell.span('outer', { items: 3 }, () => {
            stackwell.span('inner', hot);
            warm();
        });
        for (let order = 0; order < 1000; order++) {
            stackwell.count('orders', 2);
        }
    });
    [1.5, 4.5, NaN].forEach(level => stackwell.gauge('depth', level));
    stackwell.mark('deployed \udcff', { who: 'ci' });
    stackwell.renderFrame(() => burn(5), { budgetMs: 1, causes: ['input'] });
    stackwell.renderFrame(() => {}, { budgetMs: 1e6 });
    Array.from({ length: 500000 }, (_, index) => ({ index }));
    await sleep(10);
}

async function concurrent() {
    const request = (name, work) => stackwell.span(name, async () => {
        await null;
        await new Promise(resolve => setTimeout(() => resolve(work()), 10));
        stackwell.startSpan(`${name}.step`).end();
    });
    await Promise.all([request('first', hot), request('second', warm)]);
}

const repeat = (count, work) => void Array.from({ length: count }, work);

const COMMANDS = {
    ...stackwell, burn, instrumented, concurrent,
    start: options => stackwell.start(rename(options, key => key.replace(/_(.)/g, (_, next) => next.toUpperCase()))),
    status: () => rename(stackwell.status(), key => key.replace(/[A-Z]/g, '_$&').toLowerCase()),
    marks: (count, size) =>
        repeat(count, () => stackwell.mark('bulk', { noise: randomBytes(size / 2).toString('hex') })),
    spans: count => repeat(count, () => stackwell.span('tiny', () => {})),
};

async function main() {
    for await (const line of createInterface({ input: process.stdin })) {
        const [name, ...parameters] = JSON.parse(line);
        console.log(JSON.stringify(await COMMANDS[name](...parameters) ?? null));
    }
}

main();

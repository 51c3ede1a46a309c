// Usage: node busy.js PACKAGE SECONDS
// The program that tests/bench/script_clients.py measures, where the method is described.
'use strict';

const assert = require('node:assert/strict');
const { readdirSync, readFileSync } = require('node:fs');

const PIECES = 100;
const ORDER = JSON.stringify(Array.from({ length: 40 }, (_, price) => ({ item: `item-${price}`, price, tags: ['a'] })));

function piece(depth) {
    return depth ? piece(depth - 1) + 1
        : JSON.parse(ORDER).sort((a, b) => (a.item < b.item ? -1 : 1)).reduce((sum, line) => sum + line.price, 0);
}

function cpuNs() {
    const { user, system } = process.cpuUsage();
    return 1000 * (user + system);
}

async function cpuRatio(seconds, finish) {
    const [startNs, endMs, durationsMs] = [cpuNs(), performance.now() + 1000 * seconds, new Float64Array(PIECES)];
    let undisturbedMs = 0;
    for (let now; (now = performance.now()) < endMs;) {
        for (let index = 0; index < PIECES; index++) {
            piece(30);
            durationsMs[index] = -now + (now = performance.now());
        }
        undisturbedMs += PIECES * durationsMs.sort()[PIECES / 2];
        await new Promise(setImmediate);
    }
    await finish?.();
    return (cpuNs() - startNs) / (1e6 * undisturbedMs);
}

const threads = () => readdirSync('/proc/self/task');
const threadCpuNs = id => parseInt(readFileSync(`/proc/self/task/${id}/schedstat`, 'latin1'));

function clocksNs(libraryThreads) {
    return { wall_ns: 1e6 * performance.now(), own_ns: threadCpuNs(process.pid),
             library_threads_ns: libraryThreads.reduce((sum, id) => sum + threadCpuNs(id), 0) };
}

async function main(seconds) {
    await cpuRatio(seconds / 10); // for the compiler to finish
    const before = await cpuRatio(seconds / 2);
    const ownThreads = threads();
    let startNs = -cpuNs();
    const stackwell = require(process.argv[2]);
    assert.ok(stackwell.start() && await stackwell.flush(100000), stackwell.status().problem);
    startNs += cpuNs();
    await cpuRatio(seconds / 10, () => stackwell.flush(100000));
    const libraryThreads = threads().filter(id => !ownThreads.includes(id));
    const earlier = clocksNs(libraryThreads);
    const profiled = await cpuRatio(seconds, () => stackwell.flush(100000));
    const used = Object.entries(clocksNs(libraryThreads)).map(([name, now]) => [name, now - earlier[name]]);
    assert.ok(await stackwell.stop(100000), stackwell.status().problem);
    await cpuRatio(seconds / 10);
    console.log(JSON.stringify({ alone: [before, await cpuRatio(seconds / 2)], profiled, start_ns: startNs,
                                 samples: stackwell.status().samplesRecorded, ...Object.fromEntries(used) }));
}

main(Number(process.argv[3]));

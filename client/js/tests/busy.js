// Usage: node busy.js PACKAGE SECONDS ROUNDS
// The program that tests/bench/script_clients.py measures, where the method is described.
'use strict';

const assert = require('node:assert/strict');
const { readdirSync, readFileSync } = require('node:fs');

const PIECES = 15;
const GROUPS_IN_A_TASK = 7;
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
    for (let now, groups = 1; (now = performance.now()) < endMs; groups++) {
        for (let index = 0; index < PIECES; index++) {
            piece(30);
            durationsMs[index] = -now + (now = performance.now());
        }
        undisturbedMs += PIECES * durationsMs.sort()[PIECES >> 1];
        if (groups % GROUPS_IN_A_TASK === 0) {
            await new Promise(setImmediate);
        }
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

async function profile(seconds) {
    const ownThreads = threads();
    let startNs = -cpuNs();
    const stackwell = require(process.argv[2]);
    assert.ok(stackwell.start() && await stackwell.flush(100000), stackwell.status().problem);
    startNs += cpuNs();
    await cpuRatio(seconds / 10, () => stackwell.flush(100000));
    const libraryThreads = threads().filter(id => !ownThreads.includes(id));
    const earlier = clocksNs(libraryThreads);
    const ratio = await cpuRatio(seconds, () => stackwell.flush(100000));
    const used = Object.entries(clocksNs(libraryThreads)).map(([name, now]) => [name, now - earlier[name]]);
    assert.ok(await stackwell.stop(100000), stackwell.status().problem);
    return { ratio, start_ns: startNs, samples: stackwell.status().samplesRecorded, ...Object.fromEntries(used) };
}

async function runAlone(seconds) {
    await cpuRatio(seconds / 10); // for the compiler to finish
    return cpuRatio(seconds / 2);
}

async function main(seconds, rounds) {
    const [alone, profiled] = [[await runAlone(seconds)], []];
    while (profiled.length < rounds) {
        profiled.push(await profile(seconds));
        alone.push(await runAlone(seconds));
    }
    console.log(JSON.stringify({ alone, profiled }));
}

main(Number(process.argv[3]), Number(process.argv[4]));

// The rules that take too long to wait for, on a clock that the test moves.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Uploader } = require('../dist/commonjs/core/uploader.js');

const turn = () => new Promise(resolve => setImmediate(resolve));

/** Runs `work` with an uploader whose timers fire only as `pass(ms)` moves the clock. */
async function simulate(answer, work) {
    const real = [globalThis.setTimeout, globalThis.clearTimeout, Date.now, performance.now];
    const [timers, attempts] = [new Set(), []];
    let now = 0;
    globalThis.setTimeout = (fire, ms) => [...timers.add({ fire, at: now + ms })].pop();
    globalThis.clearTimeout = timer => timers.delete(timer);
    Date.now = performance.now = () => now;
    const uploader = new Uploader(async body => {
        attempts.push({ at: now, number: body[0] });
        return { text: '', ...answer(now) };
    });
    const pass = async ms => {
        const end = now + ms;
        for (let next; await turn(), (next = [...timers].sort((a, b) => a.at - b.at)[0])?.at <= end;) {
            timers.delete(next);
            now = next.at;
            next.fire();
        }
        now = end;
    };
    const send = number =>
        uploader.enqueue({ body: Uint8Array.of(number), counts: [1, 0, 0], reportedDrops: [0, 2, 0] });
    try {
        await work({ uploader, attempts, pass, send });
    } finally {
        [globalThis.setTimeout, globalThis.clearTimeout, Date.now, performance.now] = real;
    }
}

const pauses = attempts => attempts.slice(1).map(({ at }, index) => at - attempts[index].at);

test('after an hour without a collector, the last half hour arrives once and the rest is counted', () =>
    simulate(now => ({ status: now < 3600e3 ? 0 : 200 }), async ({ uploader, attempts, pass, send }) => {
        for (let minute = 0; minute < 60; minute++) {
            send(minute);
            await pass(60e3);
        }
        await pass(60e3);
        const arrived = attempts.filter(({ at }) => at >= 3600e3).map(({ number }) => number);
        assert.ok(arrived.length >= 29 && arrived.length <= 30);
        assert.deepEqual(arrived, arrived.map((_, index) => 60 - arrived.length + index));
        assert.deepEqual(uploader.totals.toReport, [60 - arrived.length, 2 * (60 - arrived.length), 0]);
    }));

test('pauses double up to 30 s, with jitter', () =>
    simulate(() => ({ status: 503 }), async ({ attempts, pass, send }) => {
        send(1);
        await pass(600e3);
        pauses(attempts).forEach((pause, index) => {
            const longest = Math.min(500 * 2 ** index, 30e3);
            assert.ok(pause >= longest / 2 && pause <= longest + 1, `pause ${index} was ${pause}`);
        });
        assert.ok(new Set(pauses(attempts).slice(8)).size > 5);
    }));

for (const [retryAfter, least] of [['100', 100e3], ['99999', 300e3], ['Thu, 01 Jan 1970 00:02:00 GMT', 120e3]]) {
    test(`Retry-After: ${retryAfter}`, () =>
        simulate(now => ({ status: now ? 200 : 429, retryAfter }), async ({ attempts, pass, send }) => {
            send(1);
            await pass(600e3);
            const [pause, ...more] = pauses(attempts);
            assert.ok(pause >= least && pause <= 1.25 * least + 1 && !more.length);
        }));
}

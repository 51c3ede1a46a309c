// Usage: node time_views.js CHROMIUM < ADDRESSES
// Opens each of a JSON array of addresses, and prints a line of JSON with the times of drawing it.
'use strict';

const { json } = require('node:stream/consumers');

const { draw, watchDrawing } = require('./drawn');
const { launch } = require('./launch');

/** Runs in the page. A query lasts from when it is sent to its last byte, so a wait for a connection is the page's. */
function readQueries() {
    // No view waits for the session, which the page asks for again while answers are slow.
    const entries = performance.getEntriesByType('resource')
        .filter(({ initiatorType, name }) => initiatorType === 'fetch' && !name.includes('/v1/session'));
    const rounds = new Map();
    for (const entry of entries) {
        const before = [...rounds].filter(([{ responseEnd }]) => responseEnd <= entry.startTime);
        rounds.set(entry, 1 + Math.max(0, ...before.map(([, round]) => round)));
    }
    return entries.map(entry => ({ path: new URL(entry.name).pathname, status: entry.responseStatus,
                                   ms: entry.responseEnd - entry.requestStart, round: rounds.get(entry) }));
}

async function time(page, address) {
    await page.goto('about:blank');
    const session = await page.context().newCDPSession(page);
    await session.send('Performance.enable', { timeDomain: 'threadTicks' });
    const drawnMs = await draw(page, address);
    const { metrics } = await session.send('Performance.getMetrics');
    await session.detach();
    return { drawn_ms: drawnMs, cpu_ms: 1000 * metrics.find(({ name }) => name === 'TaskDuration').value,
             queries: await page.evaluate(readQueries), alerts: await page.locator('main [role=alert]').allInnerTexts() };
}

async function main() {
    const browser = await launch(process.argv[2], '--disable-gpu');
    try {
        const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
        await watchDrawing(page);
        page.on('pageerror', error => {
            throw error;
        });
        for (const address of await json(process.stdin)) console.log(JSON.stringify(await time(page, address)));
    } finally {
        await browser.close();
    }
}

main().catch(error => {
    console.error(error);
    process.exitCode = 1;
});

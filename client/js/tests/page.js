// Usage: node page.js CHROMIUM SITE COLLECTOR CLOSED_COLLECTOR
// Uses the browser entry on SITE, whose origin only the first collector allows. tests/system checks what arrives.
'use strict';

const assert = require('node:assert/strict');
const { chromium } = require('playwright-core');

const [executablePath, site, server, closedServer] = process.argv.slice(2);
const PATIENCE_MS = 120000;
const FLAGS = ['--disable-quic', '--no-proxy-server'];

async function open(context) {
    const page = await context.newPage();
    await page.goto(site);
    await page.evaluate(async () => {
        window.stackwell = await import('/node_modules/stackwell/dist/module/browser/index.js');
        window.renderFrames = async (count, each) => {
            while (count--) {
                await new Promise(window.requestAnimationFrame);
                each?.();
            }
        };
    });
    return page;
}

/** The page really is hidden. Only its clock is the test's, so that a busy machine makes no render frame slow. */
async function hideAndStall(context) {
    const page = await open(context);
    await page.evaluate(async server => {
        window.now = 1000;
        performance.now = () => window.now;
        window.setInterval = () => 0;
        window.stackwell.start({ server, service: 'hidden' });
        await window.renderFrames(10, () => window.now += 16);
    }, server);

    const session = await context.newCDPSession(page);
    const { windowId } = await session.send('Browser.getWindowForTarget');
    const show = async visible => {
        await session.send('Browser.setWindowBounds',
                           { windowId, bounds: { windowState: visible ? 'normal' : 'minimized' } });
        await page.waitForFunction(visible => document.hidden !== visible, visible, { polling: 20 });
    };
    // Playwright's own session keeps every page in focus, and only that session can undo it.
    await page._connection.toImpl(page).delegate._mainFrameSession._client
        .send('Emulation.setFocusEmulationEnabled', { enabled: false });
    await show(false);
    await page.evaluate(() => window.now += 60000);
    await show(true);

    assert.ok(await page.evaluate(async patienceMs => {
        await window.renderFrames(5, () => window.now += 16);
        await window.renderFrames(1, () => window.now += 800);
        await window.renderFrames(5, () => window.now += 16);
        return window.stackwell.stop(patienceMs);
    }, PATIENCE_MS));
    await page.close();
}

async function shopAndLeave(context) {
    const page = await open(context);
    await page.evaluate(async server => {
        const { start, span, mark } = window.stackwell;
        start({ server, service: 'shop', labels: { version: 3 }, uploadInterval: '5m' });
        await window.renderFrames(3);
        setTimeout(function checkOut() {
            span('outer', () => span('inner', () => {
                for (const end = performance.now() + 210; performance.now() < end;);
            }));
            null.cart;
        });
        await new Promise(resolve => window.addEventListener('error', resolve));
        await window.renderFrames(3);
        mark('leaving');
    }, server);
    await page.goto('about:blank');
}

async function beRefused(context) {
    return (await open(context)).evaluate(async ([server, patienceMs]) => {
        window.stackwell.start({ server });
        window.stackwell.mark('unheard');
        await window.stackwell.stop(patienceMs);
        return window.stackwell.status().problem;
    }, [closedServer, PATIENCE_MS]);
}

async function main() {
    const browser = await chromium.launch({ executablePath, args: FLAGS });
    try {
        const context = await browser.newContext({ viewport: { width: 200, height: 200 } });
        context.setDefaultTimeout(PATIENCE_MS);
        await shopAndLeave(context);
        await hideAndStall(context);
        console.log(JSON.stringify({ refusal: await beRefused(context) }));
    } finally {
        await browser.close();
    }
}

main().catch(error => {
    console.error(error);
    process.exitCode = 1;
});

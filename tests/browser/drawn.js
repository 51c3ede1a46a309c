// Tells when a view of the dashboard is drawn, without knowing the view: no request is open, nothing is marked busy,
// and neither the document nor a canvas has changed for a while.
'use strict';

const { PATIENCE_MS } = require('./launch');

/** Runs in the page, before its own script. */
function watchDrawing() {
    const QUIET_MS = 250, QUIET_FRAMES = 6;
    let [open, hasChanged, quietFrames, drawnMs] = [0, true, 0, 0];
    const wrap = (owner, name, after) => {
        const original = owner[name];
        owner[name] = function (...values) {
            hasChanged = true;
            return after(original.apply(this, values));
        };
    };
    const counted = promise => {
        open++;
        return promise.finally(() => open--);
    };
    wrap(globalThis, 'fetch', counted);
    wrap(Response.prototype, 'json', counted);
    wrap(CanvasRenderingContext2D.prototype, 'clearRect', result => result);
    new MutationObserver(() => (hasChanged = true))
        .observe(document, { subtree: true, childList: true, attributes: true, characterData: true });

    // A task that a frame's callback posts runs once that frame is laid out and painted.
    const afterFrame = () => {
        if (hasChanged || open || !document.querySelector('main, form') || document.querySelector('[aria-busy=true]'))
            [hasChanged, quietFrames, drawnMs] = [false, 0, performance.now()];
        const isQuiet = ++quietFrames > QUIET_FRAMES && performance.now() - drawnMs > QUIET_MS;
        globalThis.drawnMs = isQuiet && drawnMs;
        requestAnimationFrame(() => setTimeout(afterFrame));
    };
    afterFrame();
}

exports.watchDrawing = page => page.addInitScript(watchDrawing);

/** Opens an address in a watched page, and gives the milliseconds from navigation until it was drawn. */
exports.draw = async (page, address) => {
    await page.goto(address);
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await page.waitForTimeout(100)) {
        const drawnMs = await page.evaluate(() => globalThis.drawnMs);
        if (drawnMs) return drawnMs;
    }
    throw new Error(`${address} was never drawn`);
};

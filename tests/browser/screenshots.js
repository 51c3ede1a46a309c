// Usage: node screenshots.js CHROMIUM < SHOTS
// Reads a JSON array of { address, width, height, theme, path, fullPage }, and writes a picture of each.
'use strict';

const { json } = require('node:stream/consumers');

const { draw, watchDrawing } = require('./drawn');
const { launch } = require('./launch');

async function main() {
    const browser = await launch(process.argv[2], '--disable-gpu');
    try {
        const page = await browser.newPage({ reducedMotion: 'reduce' });
        await watchDrawing(page);
        page.on('pageerror', error => console.log(`  ${error.stack}`));
        for (const { address, width, height, theme, path, fullPage = true } of await json(process.stdin)) {
            await page.setViewportSize({ width, height });
            await page.emulateMedia({ colorScheme: theme });
            await draw(page, address);
            await page.screenshot({ path, fullPage });
            const excess = await page.evaluate(() => document.documentElement.scrollWidth) - width;
            console.log(excess > 0 ? `${path} is ${excess} px too wide` : path);
        }
    } finally {
        await browser.close();
    }
}

main().catch(error => {
    console.error(error);
    process.exitCode = 1;
});

// Usage: node speedscope_top.js CHROMIUM URL...
// Opens each speedscope URL, and prints as JSON the rows of its table of functions: [total, self, name].
'use strict';

const { launch, PATIENCE_MS } = require('./launch');

async function readTable(browser, url) {
    const page = await browser.newPage({ viewport: { width: 800, height: 300 } });
    page.setDefaultTimeout(PATIENCE_MS);
    const refused = new Promise((resolve, reject) => {
        page.on('pageerror', reject);
        page.on('dialog', dialog => reject(new Error(dialog.message())));
    });
    const shown = (async () => {
        await page.goto(url);
        await page.getByText('Sandwich').click();
        const rows = page.locator('tr:has(td):visible');
        await rows.first().waitFor();
        return rows.evaluateAll(found => found.map(row => Array.from(row.cells, cell => cell.innerText.trim())));
    })();
    const rows = await Promise.race([shown, refused]);
    await page.close();
    return rows;
}

async function main([executablePath, ...urls]) {
    const browser = await launch(executablePath, '--enable-unsafe-swiftshader');
    try {
        const tables = [];
        for (const url of urls) {
            tables.push(await readTable(browser, url));
        }
        console.log(JSON.stringify(tables));
    } finally {
        await browser.close();
    }
}

main(process.argv.slice(2)).catch(error => {
    console.error(error);
    process.exitCode = 1;
});

// Usage: node run.js EXECUTABLE chromium|firefox
// Reads lines of JSON, each with a `file` of this folder, a `scenario` in it, a `server` and what it holds (`fleet`).
// Runs each in the one browser, and answers with a line of JSON: null, or why it failed.
'use strict';

const readline = require('node:readline');

const { launch, launchFirefox } = require('../launch');
const { Reader } = require('./reader');

async function main([executablePath, name]) {
    const browser = await (name === 'firefox' ? launchFirefox(executablePath) : launch(executablePath, '--disable-gpu'));
    try {
        const reader = await Reader.create(browser);
        for await (const line of readline.createInterface({ input: process.stdin })) {
            const { file, scenario, server, fleet } = JSON.parse(line);
            const outcome = reader.run(server, () => require(`./${file}`)[scenario](reader, fleet));
            console.log(JSON.stringify(await outcome.then(() => null, error => error.stack)));
        }
    } finally {
        await browser.close();
    }
}

main(process.argv.slice(2)).catch(error => {
    console.error(error);
    process.exitCode = 1;
});

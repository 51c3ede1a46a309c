// Reads and works the dashboard as a person would: by roles, names, and what is drawn on its canvases.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');

const { PATIENCE_MS } = require('../launch');

/** Runs in the page. Each canvas keeps what its last drawing held, and any breach of the page's policy is an error. */
function watchPage() {
    const watch = (method, note) => {
        const original = CanvasRenderingContext2D.prototype[method];
        CanvasRenderingContext2D.prototype[method] = function (...values) {
            note(this.canvas, values, this.fillStyle);
            return original.apply(this, values);
        };
    };
    watch('clearRect', canvas => (canvas.drawn = { rectangles: 0, colours: {}, labels: [] }));
    watch('fillRect', ({ drawn }, _, colour) => {
        if (!drawn) return;
        Object.assign(drawn, { rectangles: drawn.rectangles + 1, colour });
        drawn.colours[colour] = (drawn.colours[colour] ?? 0) + 1;
    });
    watch('fillText', ({ drawn }, [text, x, y]) => drawn?.labels.push({ text, x, y, colour: drawn.colour }));
    document.addEventListener('securitypolicyviolation', event => {
        throw new Error(`the page broke its policy ${event.violatedDirective}`);
    });
}

class Reader {
    static async create(browser, options = {}) {
        const reader = new Reader();
        const page = reader.page = await browser.newPage(
            { viewport: { width: 1280, height: 800 }, reducedMotion: 'reduce', timezoneId: 'UTC', ...options });
        page.setDefaultTimeout(PATIENCE_MS);
        await page.addInitScript(watchPage);
        page.on('pageerror', error => reader.faults.push(error.stack));
        page.on('dialog', dialog => reader.faults.push(`a script opened a dialog: ${dialog.message()}`) && dialog.dismiss());
        page.on('request', request => reader.requests.push(request.url()));
        return reader;
    }

    async run(server, scenario) {
        await this.page.goto('about:blank');
        Object.assign(this, { server, faults: [], requests: [] });
        await scenario();
        assert.deepEqual(this.faults, []);
        assert.deepEqual(this.requests.filter(url => new URL(url).origin !== server), []);
    }

    /** Runs a scenario in a tab with settings of its own, such as a time zone. */
    async inOwnTab(options, scenario, server = this.server) {
        const other = await Reader.create(this.page.context().browser(), options);
        try {
            await other.run(server, () => scenario(other));
        } finally {
            await other.page.close();
        }
    }

    /** The name and text of the file that `start` makes the page save. It must not be empty. */
    async download(start) {
        const folder = this.page.context().browser().downloadsPath;
        if (!folder) {
            const [download] = await Promise.all([this.page.waitForEvent('download'), start()]);
            return { name: download.suggestedFilename(), text: fs.readFileSync(await download.path(), 'utf8') };
        }
        const before = fs.readdirSync(folder);
        await start();
        // Firefox writes a part beside an empty file, and then puts it in that one's place.
        const isWhole = name => !name.endsWith('.part') && fs.statSync(`${folder}/${name}`, { throwIfNoEntry: false })?.size;
        const name = await this.sees(() => fs.readdirSync(folder).find(each => !before.includes(each) && isWhole(each)), assert.ok);
        return { name, text: fs.readFileSync(`${folder}/${name}`, 'utf8') };
    }

    /** Drops files on the page, by name and content in base64. */
    async drop(files) {
        const dataTransfer = await this.page.evaluateHandle(entries => {
            const transfer = new DataTransfer();
            for (const [name, content] of entries)
                transfer.items.add(new File([Uint8Array.from(atob(content), each => each.charCodeAt(0))], name));
            return transfer;
        }, Object.entries(files));
        await this.page.dispatchEvent('main', 'drop', { dataTransfer });
    }

    async signIn(token) {
        await this.page.getByLabel('Token').fill(token);
        await this.press('Enter');
    }

    open(place = {}) {
        return this.page.goto(`${this.server}/?${new URLSearchParams(place)}`);
    }

    place() {
        return Object.fromEntries(new URL(this.page.url()).searchParams);
    }

    role(role, name, within = this.page) {
        return within.getByRole(role, { name, exact: true });
    }

    panel(title) {
        return this.page.locator(`section[aria-label="${title}"]`);
    }

    click(name, within = this.page) {
        return this.role('button', name, within).or(this.role('link', name, within)).first().click();
    }

    async press(...keys) {
        for (const key of keys) await this.page.keyboard.press(key);
    }

    /** Waits until `read` gives what is expected: an equal value, text that matches, or whatever passes a check. */
    async sees(read, expected) {
        const check = typeof expected === 'function' ? expected
            : seen => (expected instanceof RegExp ? assert.match : assert.deepEqual)(seen, expected);
        for (const deadline = Date.now() + PATIENCE_MS; ; await new Promise(resolve => setTimeout(resolve, 25))) {
            const seen = await read();
            try {
                check(seen);
                return seen;
            } catch (error) {
                if (Date.now() > deadline || this.faults.length) throw this.faults.length ? new Error(this.faults[0]) : error;
            }
        }
    }

    seesText(locator, expected) {
        return this.sees(async () => (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' ').trim(), expected);
    }

    /** The rows of a panel's table, each as its cells with bars between. */
    seesRows(title, expected) {
        const read = rows => rows.map(row =>
            Array.from(row.cells, cell => cell.innerText.replace(/\s+/g, ' ').trim()).join(' | '));
        return this.sees(() => this.panel(title).locator('tbody tr').evaluateAll(read), expected);
    }

    drawing(name) {
        return this.role('application', name).locator('canvas').evaluate(canvas => canvas.drawn ?? { labels: [] });
    }

    /** The text on a canvas, in the order of drawing. */
    seesLabels(name, expected) {
        return this.sees(async () => (await this.drawing(name)).labels.map(({ text }) => text), expected);
    }

    /** Where a text is drawn, and the colour of its box. */
    async label(name, wanted) {
        const find = async () => (await this.drawing(name)).labels.find(({ text }) => text === wanted);
        return this.sees(find, found => assert.ok(found, `${name} does not show ${wanted}`));
    }

    async clickLabel(name, wanted) {
        const { x, y } = await this.label(name, wanted);
        await this.role('application', name).locator('canvas').click({ position: { x, y } });
    }

    /** Drags across the middle of an element, between two shares of its width. */
    async drag(locator, from, to) {
        await locator.hover();
        const { x, y, width, height } = await locator.boundingBox();
        await this.page.mouse.move(x + from * width, y + height / 2);
        await this.page.mouse.down();
        await this.page.mouse.move(x + to * width, y + height / 2, { steps: 2 });
        await this.page.mouse.up();
    }
}

module.exports = { Reader };

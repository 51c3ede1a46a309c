// Nothing of one user reaches the next, and a collector that stops answering is noticed.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');

const SECRET = { view: 'explore', selector: '{service_name="secret-shop"}', function: 'secret_sauce' };

/** Leaves traces of the first tenant in the address, in the history and in the upload dialog. */
async function leaveTraces(reader) {
    await reader.seesText(reader.page.locator('main'), /secret_sauce/);
    for (const view of ['Locks', 'Explore']) await reader.click(view, reader.role('navigation', 'Views'));
    await reader.seesText(reader.page.locator('main'), /secret_sauce/);
}

async function dropSecret(reader) {
    await reader.drop({ 'secret-plan.folded': btoa('main 1\n') });
    await reader.role('button', 'Upload').waitFor();
}

const wasReloading = error => assert.match(error.message, /context was destroyed|navigat/i);

/** All that the tab holds. While it is being loaded again, that is unknown. */
const everything = ({ page }) => page.evaluate(() => JSON.stringify([
    location.href, document.title, document.body.innerHTML, { ...sessionStorage }, { ...localStorage },
    Array.from(document.querySelectorAll('input'), input => input.value)])).catch(() => 'secret?');

async function seesOnlyTheSecond(reader) {
    const isClean = () => reader.sees(() => everything(reader), held => {
        assert.match(held, /open-market/);
        assert.doesNotMatch(held, /secret/);
    });
    await isClean();
    for (let step = 0; step < 2; step++) {
        await reader.page.evaluate(() => new Promise(resolve => {
            addEventListener('popstate', resolve, { once: true });
            history.back();
        })).catch(wasReloading);
        await isClean();
    }
}

exports.signing_out_leaves_nothing_even_while_the_collector_is_stopped = async (reader, { first, second, pid }) => {
    const { page } = reader;
    await reader.open(SECRET);
    await reader.signIn(first);
    await leaveTraces(reader);
    process.kill(pid, 'SIGSTOP');
    try {
        await reader.click('Refresh');
        await reader.click('Sign out');
        await page.getByLabel('Token').waitFor();
        assert.doesNotMatch(await everything(reader), new RegExp(`secret|${first}`));
    } finally {
        process.kill(pid, 'SIGCONT');
    }
    await reader.signIn(second);
    await seesOnlyTheSecond(reader);
};

exports.an_expired_token_gives_the_view_back_only_to_its_tenant = async (reader, { first, again, second, file }) => {
    const { page } = reader;
    const expire = async token => {
        const hash = require('node:crypto').createHash('sha256').update(token).digest('hex');
        const kept = fs.readFileSync(file, 'utf8').split('\n').filter(line => !line.includes(hash));
        fs.writeFileSync(`${file}.new`, kept.join('\n'));
        fs.renameSync(`${file}.new`, file);
        const ask = () => fetch(`${reader.server}/v1/session`, { headers: { Authorization: `Bearer ${token}` } });
        await reader.sees(async () => (await ask()).status, 401);
        /* A dialog may cover the button, and a request of the page's own may have found out already. */
        await page.evaluate(() => document.querySelector('[title=Refresh]')?.click());
        await reader.seesText(reader.role('alert'), 'The collector no longer accepts your token.');
    };
    await reader.open(SECRET);
    await reader.signIn(first);
    await reader.seesText(page.locator('main'), /secret_sauce/);
    await expire(first);
    await Promise.all([page.waitForEvent('load'), reader.signIn(again)]);
    await leaveTraces(reader);
    await dropSecret(reader);
    await expire(again);
    await reader.signIn(second);
    await seesOnlyTheSecond(reader);
};

exports.another_user_of_the_proxy_does_not_finish_an_upload = reader => reader.inOwnTab({}, async tab => {
    await tab.page.setExtraHTTPHeaders({ 'X-Forwarded-Email': 'ann@example.com' });
    await tab.open(SECRET);
    await leaveTraces(tab);
    await dropSecret(tab);
    await tab.page.setExtraHTTPHeaders({ 'X-Forwarded-Email': 'bob@example.com' });
    await tab.page.evaluate(() => document.querySelector('dialog .primary')?.click()).catch(wasReloading);
    await seesOnlyTheSecond(tab);
    assert.deepEqual(tab.requests.filter(url => url.includes('secret-plan')), []);
});

exports.a_read_token_is_offered_no_upload = async (reader, { reading }) => {
    const { page } = reader;
    await reader.open();
    await reader.signIn(reading);
    await reader.seesText(page.locator('main'), /^Send your first profile /);
    await reader.drop({ 'shop.folded': btoa('main 1\n') });
    await reader.click('Keyboard shortcuts');
    await reader.seesText(page.locator('dialog[open] h2'), 'Keyboard shortcuts');
    assert.deepEqual(await page.getByRole('button', { name: /upload|choose a file/i, includeHidden: true }).count(), 0);
};

/** Timers run only when the scenario says so. */
const withOwnClock = (reader, scenario) => reader.inOwnTab({}, async tab => {
    await tab.page.addInitScript(() => {
        const timers = new Map();
        let [now, last] = [0, 1e6];
        for (const name of ['Timeout', 'Interval']) {
            const [set, clear] = [window[`set${name}`], window[`clear${name}`]];
            window[`clear${name}`] = id => timers.delete(id) || clear(id);
            window[`set${name}`] = (run, ms) => {
                if (!(ms >= 1000)) return set(run, ms);
                timers.set(++last, { run, at: now + ms, every: name === 'Interval' && ms });
                return last;
            };
        }
        window.passSecond = () => {
            now += 1000;
            for (const [id, timer] of [...timers].filter(([, { at }]) => at <= now)) {
                if (timer.every) timer.at += timer.every;
                else timers.delete(id);
                timer.run();
            }
        };
    });
    await scenario(tab, async seconds => {
        while (seconds--) await tab.page.evaluate(() => window.passSecond());
    });
});

const isIdle = tab => tab.page.locator('.progress[data-active=false]').waitFor({ state: 'attached' });
const total = tab => tab.panel('Samples').locator('header > .note');
const send = (tab, body) => fetch(`${tab.server}/v1/ingest?service=shop`, { method: 'POST', body });

exports.a_stopped_collector_is_noticed_and_the_page_recovers = (reader, { pid }) => withOwnClock(reader, async (tab, pass) => {
    await tab.open({ view: 'explore', live: 'true' });
    await tab.seesText(total(tab), /^30,/);
    await isIdle(tab);
    await send(tab, 'main;sell 12');
    process.kill(pid, 'SIGSTOP');
    try {
        await pass(10);
        await tab.seesText(tab.role('alert'), /^No answer from the collector since \d\d:\d\d:\d\d\./);
        assert.equal(await tab.role('button', 'Live is waiting').getAttribute('aria-pressed'), 'false');
        await tab.press('r');
        await tab.page.evaluate(() => {
            const { fetch } = window;
            window.asked = [];
            window.fetch = (address, options) => window.asked.push(address) && fetch(address, options);
        });
        await tab.press('r', 'r');
        await pass(20);
        /* The one open question to a silent collector is asked again when it times out. */
        assert.deepEqual((await tab.page.evaluate(() => window.asked)).filter(url => !url.includes('session')), []);
    } finally {
        process.kill(pid, 'SIGCONT');
    }
    await tab.seesText(total(tab), /^42,/);
    await tab.sees(() => pass(1).then(() => tab.role('button', 'Live').count()), 1);
});

exports.a_slow_query_is_left_to_finish = reader => withOwnClock(reader, async (tab, pass) => {
    const held = [];
    await tab.page.route('**/v1/flame?*', route => (held.length ? route.continue() : held.push(route)));
    await tab.open({ view: 'explore', live: 'true' });
    await tab.sees(() => held.length, 1);
    await pass(20);
    const asked = path => tab.requests.filter(url => url.includes(`/v1/${path}?`)).length;
    const before = asked('types');
    await tab.press('r');
    await tab.sees(() => asked('types') > before, true);
    assert.equal(asked('flame'), 1);
    await held[0].continue();
    assert.equal((await held[0].request().response())?.status(), 200);
    await tab.seesText(total(tab), /^30,/);
});

exports.slow_queries_on_every_connection_are_no_silence = async reader => {
    const held = [];
    let sessions = 0;
    const proxy = http.createServer((request, response) => {
        if (request.url.startsWith('/slow')) return held.push(response);
        if (request.url.startsWith('/v1/session')) sessions++;
        const passOn = answer => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
        return http.get(reader.server + request.url, { agent: false }, passOn).on('error', () => response.destroy());
    });
    await new Promise(resolve => proxy.listen(0, '127.0.0.1', resolve));
    const server = `http://127.0.0.1:${proxy.address().port}`;
    try {
        await reader.inOwnTab({}, async tab => {
            await tab.page.goto(`${server}/?view=explore`);
            await tab.seesText(total(tab), /^30,/);
            await tab.role('button', 'Upload a profile').waitFor();
            await tab.page.evaluate(() => [1, 2, 3, 4, 5, 6].forEach(number => fetch(`slow/${number}`).catch(() => {})));
            await tab.sees(() => held.length, 6);
            const before = sessions;
            await tab.sees(() => tab.press('r').then(() => sessions > before), true);
            await tab.seesText(tab.role('alert'), '');
        }, server);
    } finally {
        proxy.closeAllConnections();
        proxy.close();
    }
};

exports.an_answer_that_ends_a_silence_is_not_asked_for_again = reader => withOwnClock(reader, async (tab, pass) => {
    let release;
    const held = new Promise(resolve => (release = resolve));
    await tab.page.route('**/v1/**', route => held.then(() => route.continue()));
    await tab.open({ view: 'explore' });
    await pass(5);
    await tab.seesText(tab.role('alert'), /^No answer/);
    release();
    await tab.seesText(total(tab), /^30,/);
    await tab.seesText(tab.role('alert'), '');
    await isIdle(tab);
    assert.equal(tab.requests.filter(url => url.includes('/v1/types?')).length, 1);
});

// What surrounds the views: their states, themes, orders, the first upload, and signing in.
'use strict';

const assert = require('node:assert/strict');

const VIEWS = ['', 'explore', 'compare', 'smoothness', 'locks', 'crashes', 'recordings', 'capture'];

async function seesInEveryView(reader, locator, expected) {
    for (const [position, view] of VIEWS.entries()) {
        await reader.press(String(position + 1));
        await reader.sees(() => reader.place().view ?? '', view);
        await reader.seesText(locator, expected);
    }
}

exports.every_view_has_loading_empty_and_error_states = async reader => {
    const { page } = reader;
    let release;
    const held = new Promise(resolve => (release = resolve));
    await page.route('**/v1/**', route => held.then(() => route.continue()));
    await reader.open({ selector: '{service_name="absent"}' });
    await seesInEveryView(reader, page.locator('main [aria-busy]').first(), 'Loading…');
    release();
    await page.unrouteAll({ behavior: 'wait' });
    await seesInEveryView(reader, page.locator('main h3').first(), /^No .* (in this selection|matches)$/);

    await reader.open({ selector: '{zone=~"("}' });
    await seesInEveryView(reader, reader.role('alert'), /^The collector did not understand this .*selector/);

    await reader.open({ view: 'locks' });
    await reader.seesText(page.locator('.figures'), /^Blocked 500 ms/);
    await page.context().setOffline(true);
    await reader.press('r');
    await reader.seesText(reader.role('alert'), /^No answer from the collector.* The page goes on trying\.$/);
    await page.context().setOffline(false);
    await reader.seesText(page.locator('.figures'), /^Blocked 500 ms/);
};

exports.the_theme_follows_the_system_until_it_is_chosen = async reader => {
    const { page } = reader;
    const boxColour = async () => (await reader.label('Call tree', '(all)')).colour;
    const pageColour = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await reader.open({ view: 'explore' });
    const light = [await boxColour(), await pageColour()];
    await page.emulateMedia({ colorScheme: 'dark' });
    await reader.sees(boxColour, colour => assert.notEqual(colour, light[0]));
    assert.notEqual(await pageColour(), light[1]);
    await reader.click('Switch to the light theme');
    await page.reload();
    assert.deepEqual([await boxColour(), await pageColour()], light);
};

exports.a_capture_goes_to_the_chosen_instances = async reader => {
    const orders = async () => (await (await reader.page.request.get(`${reader.server}/v1/orders`)).json()).orders;
    await reader.open({ view: 'capture' });
    await reader.role('checkbox', 'web.1').check();
    await reader.role('checkbox', 'web.2').check();
    assert.ok(await reader.role('checkbox', 'private').isDisabled());
    await reader.role('combobox', 'Rate').selectOption('500 Hz');
    await reader.role('combobox', 'For').selectOption('5 min');
    await reader.click('Start capture');
    await reader.seesText(reader.role('status'), /^The order reaches 2 instances/);
    await reader.seesRows('Orders in force', ([row]) => assert.match(row, /^capture \| .*web.*500 Hz/));
    const [{ rate, created_ns, expires_ns }] = await orders();
    assert.deepEqual([rate, Math.round((expires_ns - created_ns) / 1e9)], [500, 300]);

    await reader.click('Stop');
    await reader.sees(async () => (await orders()).filter(({ action }) => action === 'capture'), []);
};

exports.a_new_user_signs_in_and_drops_a_file = async (reader, { token, uploadOnlyToken }) => {
    const { page } = reader;
    const drop = async content => {
        await reader.drop({ 'shop.folded': btoa(content) });
        await reader.click('Upload', reader.role('dialog', 'Upload'));
    };
    await reader.open();
    await reader.signIn('wrong');
    await reader.seesText(reader.role('alert'), 'The collector does not know this token.');
    await reader.signIn(uploadOnlyToken);
    await reader.seesText(reader.role('alert'), /scope “read”/);
    await reader.signIn(token);
    await reader.seesText(page.locator('main'), new RegExp(`^Send your first profile .* --server ${reader.server} --token "[$]TOKEN" `));

    await drop('\0\0\0 not a profile');
    await reader.seesText(reader.role('alert'), /format/);
    await reader.click('Close');
    await drop('main;sell 30\nmain;count 12\n');
    await reader.seesLabels('Flame graph', ['(all)', 'main', 'count', 'sell']);
    await reader.seesText(reader.panel('Samples').locator('output'), /^\(all\) Total 42 /);
    await reader.seesText(page.locator('h1'), /^Recordings \/ shop /);
    assert.deepEqual(reader.requests.filter(url => url.includes(token)), []);

    await reader.click('Sign out');
    await page.getByLabel('Token').waitFor();
};

exports.a_proxy_signs_the_user_in = async (reader, { user }) => {
    const { page } = reader;
    await page.setExtraHTTPHeaders({ 'X-Forwarded-Email': user });
    await reader.open();
    await reader.seesText(page.getByLabel('Signed in as'), user);
    await reader.seesText(page.locator('main'), /^Send your first profile /);
    assert.equal(await page.getByLabel('Token').count(), 0);
    assert.equal(await page.getByText('Sign out').count(), 0);

    await page.setExtraHTTPHeaders({});
    await reader.press('r');
    await reader.seesText(reader.role('alert'), 'Your sign-in has ended.');
};

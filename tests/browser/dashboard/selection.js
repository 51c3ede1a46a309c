// The filter, the time range, and links that last.
'use strict';

const assert = require('node:assert/strict');

const options = reader => reader.role('listbox').getByRole('option');
const seesSelector = (reader, expected) => reader.sees(() => reader.place().selector, expected);

exports.the_filter_finds_one_service_among_many = async (reader, { count }) => {
    const filter = reader.role('combobox', 'Filter');
    await reader.open({ view: 'locks' });
    await filter.fill('service_name=');
    await reader.seesText(reader.role('listbox'), new RegExp(` 50 of ${count}\\. Type any part`));

    await filter.fill('LLING-11');
    await reader.press('Enter');
    await reader.sees(() => options(reader).first().getAttribute('aria-selected'), 'true');
    assert.equal(await options(reader).count(), 11);
    assert.equal(reader.place().selector, undefined);

    await filter.fill('ing-117');
    await reader.press('Enter');
    await seesSelector(reader, '{service_name="billing-117-eu"}');
    await filter.fill('service_name=eu');
    await reader.press('Enter');
    await seesSelector(reader, '{service_name="eu"}');
};

exports.chips_are_pasted_and_edited = async reader => {
    const filter = reader.role('combobox', 'Filter');
    await reader.open({ view: 'locks' });
    await filter.fill('zone=a,b, note="x, y=z", tier!~db|cache, service_name=eu');
    await reader.press('Enter');
    const pasted = '{zone="a,b",note="x, y=z",tier!~"db|cache",service_name="eu"}';
    await seesSelector(reader, pasted);

    const edit = () => reader.page.getByTitle('Edit tier!~"db|cache"').click();
    await edit();
    await reader.sees(() => filter.inputValue(), 'tier!~db|cache');
    await reader.press('Escape');
    await reader.sees(() => filter.inputValue(), '');
    assert.equal(reader.place().selector, pasted);
    await edit();
    await filter.fill('tier!~db');
    await reader.press('Enter');
    await seesSelector(reader, pasted.replace('|cache', ''));
};

exports.a_phone_shows_whole_names_tabs_and_menus = (reader, { pods }) => reader.inOwnTab({ viewport: { width: 390, height: 800 } }, async tab => {
    const cutOff = locator => locator.evaluateAll(elements => elements.filter(element => {
        const { left, right } = element.getBoundingClientRect();
        return left < 0 || right > innerWidth || element.scrollWidth > element.clientWidth;
    }).map(element => element.textContent));
    await tab.open({ view: 'locks' });
    await tab.role('combobox', 'Filter').fill('pod=');
    await tab.sees(() => options(tab).allInnerTexts(), pods);
    await tab.sees(() => cutOff(options(tab)), []);
    await tab.sees(() => cutOff(tab.page.locator('.top-bar a, .top-bar > button')), []);
    await tab.press('Escape', 'Escape');
    for (const key of ['t', 'c', '?']) {
        await tab.press(key);
        const opened = tab.page.locator('.menu, dialog[open]');
        await opened.waitFor();
        await tab.sees(() => cutOff(opened), []);
        await tab.press('Escape');
        await opened.waitFor({ state: 'detached' });
    }
});

exports.times_are_typed_and_picked_in_the_readers_zone = reader => reader.inOwnTab({ timezoneId: 'Europe/Berlin' }, async tab => {
    const { page } = tab;
    const picker = page.getByRole('button', { name: /^Time range/ });
    const apply = async (from, until) => {
        await tab.role('textbox', 'From').fill(from);
        await tab.role('textbox', 'Until').fill(until);
        await tab.click('Apply');
    };
    const seesRange = (from, until) => tab.sees(() => [tab.place().from, tab.place().until], [from, until]);
    await tab.open({ view: 'locks' });
    await picker.click();
    await apply('2024-03-31 02:30', '04:00');
    await tab.seesText(tab.role('alert'), 'The clocks in Europe/Berlin skip 2024-03-31 02:30.');
    await apply('2024-02-30', '');
    await tab.seesText(tab.role('alert'), 'There is no such time as 2024-02-30.');
    await apply('2024-03-31 01:30', '3:30');
    await seesRange('2024-03-31T00:30:00Z', '2024-03-31T01:30:00Z');
    await tab.seesText(picker, 'Mar 31, 2024, 01:30:00 +01:00 – 03:30:00 +02:00');

    await picker.click();
    await apply('2024-10-27', '02:30');
    await tab.seesText(tab.role('alert'), /twice\. Add \+02:00 for the first time, or \+01:00 for the second/);
    await apply('2024-10-27', '02:30 +01:00');
    await seesRange('2024-10-26T22:00:00Z', '2024-10-27T01:30:00Z');

    await picker.click();
    assert.equal(await tab.role('textbox', 'Until').inputValue(), '2024-10-27 02:30:00 +01:00');
    await page.locator('[type=datetime-local]').first().fill('2024-07-01T09:15');
    await tab.sees(() => tab.role('textbox', 'From').inputValue(), '2024-07-01 09:15');
    await tab.click('Apply');
    await seesRange('2024-07-01T07:15:00Z', '2024-10-27T01:30:00Z');
});

exports.a_copied_link_shows_the_same_later = reader => reader.inOwnTab({}, async tab => {
    const { page } = tab;
    const upload = (query, body) => fetch(`${tab.server}/v1/ingest?service=shop&${query}`, { method: 'POST', body });
    const copy = async () => {
        await tab.click('Copy link');
        await tab.seesText(page.locator('.lasting-link'), /^Copied\./);
        const filter = tab.role('combobox', 'Filter');
        await filter.focus();
        await tab.press('Control+v');
        return new URL(await tab.sees(() => filter.inputValue(), /^http/));
    };
    /* As on plain HTTP, and with a clock that is hours wrong. */
    await page.addInitScript(() => {
        delete Navigator.prototype.clipboard;
        const { now } = Date;
        Date.now = () => now() + 3 * 3600e3;
    });
    const total = tab.panel('Samples').locator('header > .note');
    await upload('label=version=1.0&time=now-10m', 'main;sell 10');
    await upload('label=version=1.1&time=now-5m', 'main;sell 20');
    await tab.open({ view: 'explore', live: 'true' });
    await tab.seesText(total, /^30,/);
    const explore = await copy();
    assert.equal(Date.parse(explore.searchParams.get('until')) - Date.parse(explore.searchParams.get('from')), 3600e3);
    assert.equal(explore.searchParams.get('live'), null);

    await tab.open({ view: 'recordings' });
    await tab.seesRows('Recordings', rows => assert.equal(rows.length, 2));
    const recordings = await copy();

    await tab.open({ view: 'compare' });
    await tab.seesText(tab.role('group', 'Candidate'), /1 upload .*1\.1/);
    const compare = await copy();
    assert.deepEqual(['base', 'candidate'].map(side => compare.searchParams.get(side)), ['{version="1.0"}', '{version="1.1"}']);

    await upload('label=version=1.2&time=now', 'main;sell 400');
    await page.goto(explore.href);
    await tab.seesText(total, /^30,/);
    await page.goto(recordings.href);
    await tab.seesRows('Recordings', rows => assert.equal(rows.length, 2));
});

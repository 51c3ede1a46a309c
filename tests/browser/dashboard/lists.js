// Lists that are longer than a page: services, recordings, instances and their orders, and scrape targets.
'use strict';

const assert = require('node:assert/strict');

const ends = (first, last, length) => rows => assert.deepEqual([rows[0], rows.at(-1), rows.length], [first, last, length]);
const service = (name, cpu) => `${name} | ${cpu} | – | – | 0`;

exports.services_are_searched_sorted_and_paged_over_a_month = async reader => {
    const { page } = reader;
    const panel = reader.panel('Services');
    await reader.open({ from: 'now-30d' });
    await reader.seesRows('Services', ends(service('service-60', '60 cores'), service('service-11', '11 cores'), 50));
    await reader.seesText(reader.panel('CPU').locator('header > .note'), 'the 8 highest of 61 services');
    await reader.seesText(reader.role('navigation', 'Pages'), '1–50 of 61 Previous Next');

    const next = reader.role('button', 'Next');
    await panel.locator('tbody tr').last().scrollIntoViewIfNeeded();
    await next.focus();
    const { y } = await next.boundingBox();
    await reader.press('Enter');
    await reader.seesRows('Services', ends(service('service-10', '10 cores'), service('brief', '0.53 cores'), 11));
    assert.equal(await page.evaluate(() => document.activeElement.textContent), 'Next');
    assert.ok(Math.abs((await next.boundingBox()).y - y) < 2, 'the pager has moved');

    await reader.click('Service', panel);
    await reader.seesRows('Services', ends(service('brief', '0.53 cores'), service('service-49', '49 cores'), 50));
    await reader.role('searchbox', 'Find a service').fill('ICE-6');
    await reader.seesRows('Services', [service('service-6', '6 cores'), service('service-60', '60 cores')]);
    await reader.seesText(panel.locator('header > .note'), '2 of 61');
    assert.deepEqual(reader.place(), { from: 'now-30d', sort: 'name', search: 'ICE-6' });

    // A column's title in place of an order, and a page that is no longer there.
    await reader.open({ from: 'now-30d', sort: '-CPU', offset: 500 });
    await reader.seesRows('Services', ends(service('service-50', '50 cores'), service('service-60', '60 cores'), 11));
};

exports.recordings_are_sorted_found_and_deleted = async reader => {
    const panel = reader.panel('Recordings');
    const dialog = reader.role('dialog', 'Delete');
    const seesFiles = check => reader.seesRows('Recordings', rows => check(rows.map(row => row.split(' | ').slice(1, 4).join(' '))));
    await reader.open({ view: 'recordings' });
    await seesFiles(ends('1 ms api cpu-1.folded', '50 ms web cpu-50.folded', 50));
    await reader.click('Length');
    await seesFiles(ends('60 ms web cpu-60.folded', '11 ms api cpu-11.folded', 50));
    await reader.seesText(reader.role('navigation', 'Pages'), '1–50 of 60 Previous Next');

    await reader.role('searchbox', 'Find a recording').fill('CPU-5');
    await seesFiles(ends('59 ms api cpu-59.folded', '5 ms api cpu-5.folded', 11));
    await reader.click('Delete these…');
    await reader.seesText(dialog, /^Delete 11 recordings\? .* cpu-5\.folded .* and 6 more /);
    await reader.click('Cancel', dialog);
    await reader.click('Delete these…');
    await reader.seesText(dialog.locator('h2'), 'Delete 11 recordings?');
    await reader.click('Delete', dialog);
    await reader.seesText(panel.locator('.state'), 'Nothing matches “CPU-5”');
    await reader.role('searchbox', 'Find a recording').fill('');
    await reader.seesText(panel.locator('header > .note'), '49 that start in the range');

    const notice = reader.role('note', 'Outside the range');
    await reader.seesText(notice,
        '1 recording arrived in this range, but is dated outside it: november.folded, of Nov 14, 2023, 22:13:20. Show its time');
    await reader.click('Show its time');
    await seesFiles(files => assert.deepEqual(files, ['1 s api november.folded']));
    await reader.click('Nov 14, 2023, 22:13:20');
    await reader.click('Delete…');
    await reader.seesText(dialog.locator('h2'), 'Delete 1 recording?');
    await reader.click('Delete', dialog);
    await reader.seesText(reader.page.locator('main h3'), 'No recordings in this selection');
};

exports.a_reader_is_offered_no_deletion_and_no_order = async (reader, { token }) => {
    await reader.open({ view: 'capture' });
    await reader.page.getByLabel('Token').fill(token);
    await reader.press('Enter');
    await reader.seesText(reader.panel('Instances').locator('header > .note'), '1. Orders need a token with the scope “admin”');
    assert.equal(await reader.page.locator('.ordering, main [type=checkbox]').count(), 0);
    await reader.click('Recordings');
    await reader.seesRows('Recordings', rows => assert.equal(rows.length, 1));
    assert.equal(await reader.page.getByRole('button', { name: 'Delete' }).count(), 0);
};

exports.all_instances_are_disabled_together_and_then_do_not_capture = async (reader, { pod }) => {
    const { page } = reader;
    const panel = reader.panel('Instances');
    await reader.open({ view: 'capture' });
    await reader.seesText(reader.role('navigation', 'Pages'), '1–50 of 150 Previous Next');
    await reader.click('Choose all');
    await reader.seesText(panel.locator('.ordering > span'), '150 chosen');
    await reader.click('Disable', panel);
    const outcome = page.locator('.order-outcome');
    await reader.seesText(outcome, 'The order reaches 150 instances, each at its next upload.');
    const { y, height } = await outcome.boundingBox();
    assert.ok(y > 0 && y + height < page.viewportSize().height, 'the outcome is out of view');
    await reader.seesRows('Orders in force', rows =>
        assert.match(rows.join(), /^disable \| 150 instances of checkout and search \| 150 \| – \| [^|]* \| – \| Enable$/));

    await reader.click('Choose none');
    await reader.role('searchbox', 'Find an instance').fill('-107-');
    await reader.seesRows('Instances', rows =>
        assert.deepEqual(rows.map(row => row.split(' | ').slice(0, 3)), [[pod, 'recording, to be disabled', 'checkout']]));
    await reader.role('checkbox', pod).check();
    await reader.role('combobox', 'For').selectOption('5 min');
    await reader.click('Start capture');
    await reader.seesText(outcome, 'The order reaches no instance now. 1 is disabled, and will not capture.');
    await reader.seesRows('Orders in force', ([row]) =>
        assert.match(row, /^capture \| .* \| none: overridden \| 1,000 Hz \| [^|]* \| – \| /));
};

exports.a_capture_of_many_instances_says_that_its_links_are_wider = async reader => {
    await reader.open({ view: 'capture' });
    await reader.click('Choose all');
    await reader.seesText(reader.panel('Instances').locator('.ordering > span'), '51 chosen');
    await reader.role('combobox', 'For').selectOption('5 min');
    await reader.click('Start capture');
    await reader.seesRows('Orders in force', ([row]) =>
        assert.match(row ?? '', /^capture \| 51 instances of api \| .* Of their whole services: Profile Recordings Stop$/));
};

exports.long_names_keep_what_tells_them_apart = async reader => {
    await reader.open({ view: 'capture', search: '-10' });
    await reader.seesRows('Instances', rows => assert.equal(rows.length, 10));
    const uncut = names => names.map(name => {
        name.style.maxWidth = '150px';
        const edge = name.getBoundingClientRect().right + 1;
        return [...name.querySelectorAll('[data-text]')]
            .filter(piece => piece.scrollWidth <= piece.clientWidth && piece.getBoundingClientRect().right <= edge)
            .map(piece => piece.dataset.text).join('…');
    });
    assert.deepEqual(await reader.panel('Instances').locator('.check .long-name').evaluateAll(uncut),
        Array.from({ length: 10 }, (_, number) => `10${number}…x2k`));
};

exports.a_stopped_capture_stops_counting_and_leads_to_its_data = async (reader, { start }) => {
    const orders = reader.panel('Orders in force');
    await reader.open({ view: 'capture' });
    const reachAndTime = rows => rows.map(row => row.split(' | ')).map(cells => [cells[0], cells[2], cells[5] !== '–']);
    await reader.seesRows('Orders in force', rows =>
        assert.deepEqual(reachAndTime(rows), [['capture', '1', true], ['capture', '1 of 2', true]]));
    await reader.click('Stop', orders);
    await reader.seesRows('Orders in force', rows =>
        assert.deepEqual(reachAndTime(rows), [['stop', '1', false], ['capture', '1 of 2', true]]));
    await reader.click('Stop', orders);
    await reader.seesText(orders.locator('.state'), 'None');
    await reader.seesRows('Finished captures', rows => assert.deepEqual(rows.map(row => row.split(' | ')[0]),
        ['{service_name="api",instance="a"}', '{service_name="api"}']));

    await reader.click('Profile', reader.panel('Finished captures'));
    await reader.seesRows('Functions', ([row]) => assert.match(row, /^captured \| /));
    assert.equal(reader.place().from, String(start));
};

exports.scrape_targets_show_their_state_and_last_error = async (reader, { address }) => {
    const cells = rows => rows.map(row => row.split(' | ').slice(0, 4));
    await reader.open({ view: 'capture' });
    await reader.seesRows('Scrape targets', rows => {
        const [down, up] = cells(rows);
        assert.deepEqual([down.slice(0, 3), up.slice(0, 3)],
            [[`http://${address}/gone`, 'Down', 'gone'], [`http://${address}/fine`, 'Up', 'fine']]);
        assert.match(down[3], /^goroutine: .*404/);
    });
    await reader.click('Up 1');
    await reader.seesRows('Scrape targets', rows => assert.deepEqual(cells(rows).map(row => row[2]), ['fine']));
    await reader.click('All', reader.panel('Scrape targets'));
    await reader.role('searchbox', 'Find a target').fill('GONE');
    await reader.seesRows('Scrape targets', rows => assert.deepEqual(cells(rows).map(row => row[2]), ['gone']));
    assert.deepEqual(reader.place(), { view: 'capture', search_targets: 'GONE' });
};

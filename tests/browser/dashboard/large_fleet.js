// Each view of 2,000 services and a month of history. The figures follow from tests/system/support/large_fleet.py.
'use strict';

const assert = require('node:assert/strict');

const MONTH = { selector: '{fleet="large"}', from: 'now-30d' };
const name = number => `storefront-checkout-orchestrator-${String(number).padStart(4, '0')}-europe-west4`;

const seesPage = (reader, title, text) => reader.seesText(reader.panel(title).locator('.pager .note'), text);
const seesFirst = (reader, title, pattern) => reader.seesRows(title, ([row]) => assert.match(row, pattern));
const sortBy = (reader, title, column) => reader.panel(title).locator('th').getByRole('button', { name: column }).first().click();
const find = (reader, title, text) => reader.panel(title).getByRole('searchbox').fill(text);

exports.one_service_is_found_among_thousands = async reader => {
    await reader.open(MONTH);
    await seesPage(reader, 'Services', '1–50 of 2,001');
    await seesFirst(reader, 'Services', new RegExp(`^${name(2000)} \\| 2 cores \\| – \\| 100% \\| 2$`));
    await reader.click('Next', reader.panel('Services'));
    await seesFirst(reader, 'Services', new RegExp(`^${name(1950)} \\| 1.95 cores `));
    await sortBy(reader, 'Services', 'CPU');
    await seesFirst(reader, 'Services', new RegExp(`^${name(1)} \\| 0.001 cores `));
    await find(reader, 'Services', 'VETERAN');
    await reader.seesRows('Services', ['veteran | 0.5 cores | – | – | 0']);
    await find(reader, 'Services', '1234');
    await reader.seesRows('Services', [`${name(1234)} | 1.23 cores | – | 0% | 1`]);

    await reader.click('1.23 cores');
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), '2.47 min, from 2 uploads');
    await seesFirst(reader, 'Functions', /^handle_1234 \| 1.85 min 75% /);
};

exports.a_month_of_profiles_adds_up = async reader => {
    await reader.open({ ...MONTH, view: 'explore' });
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), /, from 4,174 uploads$/);
    await seesPage(reader, 'Functions', /^1–\d+ of 2,003$/);
    await seesFirst(reader, 'Functions', /^encode_json \| 17 h 25% /);
    await reader.role('searchbox', 'Find a function').fill('handle_0100');
    await seesFirst(reader, 'Functions', /^handle_0100 \| 9 s /);

    await reader.open({ ...MONTH, view: 'explore', selector: '{service_name="veteran"}' });
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), '1.45 h, from 174 uploads');
    await reader.seesLabels('Call tree', ['(all)', 'main', 'encode_json', 'keep_house']);
};

exports.the_waits_and_render_frames_of_thousands_of_services_are_all_listed = async reader => {
    const figures = reader.page.locator('.figures');
    await reader.open({ ...MONTH, view: 'locks' });
    await reader.seesText(figures, /^Blocked 33.4 min /);
    await seesPage(reader, 'Holders', /^1–\d+ of 2,000$/);
    await seesFirst(reader, 'Holders', /^handle_2000 \| 1 \| 2 s /);
    await find(reader, 'Holders', '0007');
    await seesFirst(reader, 'Holders', /^handle_0007 \| 1 \| 7 ms /);

    await reader.open({ ...MONTH, view: 'smoothness' });
    await reader.seesText(figures, /^Render frames 2,000 .*25%/);
    await seesFirst(reader, 'Slowest render frames', new RegExp(`\\| 2 s \\| .* \\| ${name(2000)} \\| 1.0$`));
};

exports.the_crashes_of_thousands_of_services_are_all_listed = async reader => {
    await reader.open({ ...MONTH, view: 'crashes' });
    await reader.seesText(reader.panel('Groups').locator('header > .note'), '2,001 crashes in 1,334 groups');
    await reader.sees(() => reader.panel('Crashes').locator('.legend .swatch').count(), 8);
    await seesPage(reader, 'Release health', '1–10 of 4,001');
    await find(reader, 'Release health', '1235');
    await reader.seesRows('Release health', [`1.0 | ${name(1235)} | 1 (instances) | 1 | 0% | – | –`,
                                             `1.1 | ${name(1235)} | 1 (instances) | 0 | 100% | – | –`]);
    await sortBy(reader, 'Groups', 'Service');
    await seesFirst(reader, 'Groups', /SIGSEGV in handle_0001 /);
    await find(reader, 'Groups', '1235-europe');
    await reader.seesText(reader.panel('Groups').locator('header > .note'), '2 crashes in 1 group');
    await reader.click('SIGSEGV in handle_1235');
    await reader.seesRows('Stack', ['0 | handle_1235', '1 | main']);
};

exports.a_function_is_followed_through_thousands_of_services = async reader => {
    await reader.open({ ...MONTH, view: 'functions' });
    await seesPage(reader, 'Functions', '1–50 of 2,003');
    await seesFirst(reader, 'Functions', /^encode_json \| .* 25% \| 2,001 \| /);
    await reader.click('2,001', reader.panel('Functions').locator('tbody tr').first());
    await seesPage(reader, 'Services that run it', '1–50 of 2,001');
    await find(reader, 'Services that run it', '1234');
    await seesFirst(reader, 'Services that run it', new RegExp(`^${name(1234)} \\| .* \\| 25%$`));

    await reader.open({ ...MONTH, view: 'service', selector: '{service_name="veteran"}' });
    await reader.seesText(reader.page.locator('.figures'), /^CPU 0.5 cores /);
};

exports.a_function_leads_to_the_thousands_of_services_that_run_it = async reader => {
    const services = 'Services that run it';
    await reader.open({ ...MONTH, view: 'functions' });
    await seesFirst(reader, 'Functions', /^encode_json \| .* 25% \| .* 25% \| 2,001\b/);
    await reader.click('encode_json');
    await seesPage(reader, services, '1–50 of 2,001');
    await seesFirst(reader, services, /^veteran \| .* \| 25%$/);

    await reader.open({ ...MONTH, view: 'service', selector: `{service_name="${name(777)}"}` });
    await reader.seesText(reader.page.locator('.figures'), /^CPU 0.777 cores /);
    await reader.seesRows('Releases', rows => assert.deepEqual(rows.map(row => row.split(' | ')[0]), ['1.1', '1.0']));
};

exports.the_filter_finds_the_recordings_of_one_service_among_thousands = async reader => {
    await reader.open({ ...MONTH, view: 'recordings' });
    await seesPage(reader, 'Recordings', '1–50 of 4,174');
    await reader.role('combobox', 'Filter').fill('1999-eu');
    await reader.role('listbox').getByRole('option', { name: name(1999) }).first().click();
    await reader.seesText(reader.panel('Recordings').locator('header > .note'), '2 that start in the range');
};

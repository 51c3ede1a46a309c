// A service's page, the fleet's functions, and the list of findings. tests/system/dashboard/test_service.py seeds them.
'use strict';

const assert = require('node:assert/strict');

const of = service => `{service_name="${service}"}`;
const cells = (rows, ...columns) => rows.map(row => columns.map(column => row.split(' | ')[column]).join(' | '));
const seesCells = (reader, title, columns, expected) =>
    reader.seesRows(title, rows => assert.deepEqual(cells(rows, ...columns), expected));
const figures = reader => reader.page.locator('.figures');

exports.a_service_has_its_verdicts_routes_and_growth = async (reader, { range }) => {
    await reader.open({ view: 'service', ...range });
    await reader.click('shop', reader.panel('Choose a service'));
    await reader.seesText(figures(reader), /^CPU 0\.467 cores .*CPU per request 21\.2 ms .*Memory /);
    await seesCells(reader, 'Releases', [0, 1, 5], ['1.11.0 | Regressed | 2', '1.10.0 | Unchanged | 2', '1.9.0 | – | 2']);
    await reader.seesRows('Routes', ['/cart | 7.2 min 42.9% | 43,200 | 10 ms', '/pay/<id> | 6 min 35.7% | 4,320 | 83.3 ms',
        '(no route) | 3.6 min 21.4% | – | –']);
    await reader.seesRows('Memory growth', ['remember | Steady +60 MiB | 11 MiB']);
    await seesCells(reader, 'Release health', [0, 3], ['1.11.0 | 100%', '1.10.0 | 100%', '1.9.0 | 100%']);
    assert.equal(await reader.panel('Not in this selection').count(), 0);

    const reason = await reader.panel('Releases').locator('tbody td.name').first().innerText();
    await reader.click('Regressed');
    await reader.seesText(reader.panel('Verdict'), text => assert.ok(text.startsWith(`Regressed ${reason}`), text));

    await reader.open({ view: 'service', selector: of('shop'), ...range });
    await reader.click('/pay/<id>');
    await reader.seesRows('Functions', rows => assert.match(rows[0], /^sign \| 6 min/));
};

exports.a_phone_shows_the_figures_that_matter_without_scrolling = (reader, { range }) =>
    reader.inOwnTab({ viewport: { width: 390, height: 844 } }, async phone => {
        const inView = headings => headings.filter(heading => heading.offsetWidth)
            .map(heading => heading.textContent + (heading.getBoundingClientRect().right > 390 ? ' is cut off' : ''));
        for (const [view, title, expected] of [
            ['compare', 'Changes', ['Function', 'Finding', 'Change']],
            ['service', 'Release health', ['Release', 'Sessions', 'Crash-free sessions']],
            ['functions', 'Functions', ['Function', 'Self', 'Total', 'Services']],
            ['', 'Services', ['Service', 'CPU', 'Memory', 'Slow render frames', 'Crashes']],
        ]) {
            await phone.open({ view, selector: of('shop'), ...range });
            await phone.sees(() => phone.panel(title).locator('th').evaluateAll(inView), expected);
        }
    });

exports.a_service_says_how_to_get_what_it_lacks = async (reader, { range }) => {
    await reader.open({ view: 'service', selector: of('zip-7'), ...range });
    await reader.seesText(reader.panel('Not in this selection'), /“version”.*“route”.*“requests”.*“inuse_space”/);
    await reader.seesText(reader.page.locator('main h2'), 'Findings CPU Not in this selection');
};

exports.a_library_leads_to_its_functions_their_services_and_explore = async (reader, { range }) => {
    await reader.open({ view: 'functions', selector: '{service_name=~"zip.*|counts"}', ...range });
    await reader.seesText(figures(reader), 'All CPU of 60 services 24.3 cores the mean over 10 s');
    await reader.seesText(reader.page.locator('.left-out summary'), /profiles of 1 service that/);
    await reader.seesRows('Functions', rows => assert.deepEqual([rows.length, rows[0]],
        [50, 'flate.deflate | 18.3 cores 75.3% | 18.3 cores 75.3% | 60 | compress/flate']));
    await reader.click('Function', reader.panel('Functions'));
    await reader.seesRows('Functions', rows => assert.deepEqual(cells(rows.slice(1, 3), 0, 1),
        ['main.job1 | 0.1 cores 0.41%', 'main.job2 | 0.1 cores 0.41%']));
    await reader.click('Libraries');
    await reader.seesRows('Libraries', ['compress/flate | 18.3 cores 75.3% | 18.3 cores 75.3% | 60 | Go',
        'Own code | 6 cores 24.7% | 24.3 cores 100% | 60 | Own code']);
    await reader.click('compress/flate');
    await reader.seesRows('Functions', rows => assert.equal(rows.length, 1));
    await reader.click('60');
    const services = 'Services that run it';
    await reader.seesRows(services, rows => assert.equal(rows[0], 'zip-60 | 0.6 cores 2.5% | 0.6 cores 2.5% | 85.7%'));
    await reader.click('Next');
    await reader.seesRows(services, rows => assert.deepEqual([rows.length, cells(rows, 0)[0]], [10, 'zip-10']));
    await reader.click('zip-10');
    await reader.sees(() => reader.place(), ({ view, selector, function: name }) =>
        assert.deepEqual([view, selector, name], ['explore', of('zip-10'), 'compress/flate.deflate']));
};

exports.findings_are_searched_sorted_and_paged = async reader => {
    const titles = () => reader.panel('Findings').locator('li div > a').allInnerTexts();
    await reader.open({});
    await reader.click('Show more');
    await reader.seesText(reader.panel('Findings').locator('.pager .note'), '1–50 of 60');
    await reader.click('Next', reader.panel('Findings'));
    await reader.sees(titles, seen => assert.deepEqual([seen.length, seen[0]], [10, 'title 10']));
    await reader.role('combobox', 'Order').selectOption('since');
    await reader.sees(titles, seen => assert.deepEqual([seen.length, seen[0]], [50, 'title 1']));
    await reader.role('searchbox', 'Find a finding').fill('ZIP-42');
    await reader.sees(titles, ['title 42']);
    await reader.click('zip-42', reader.panel('Findings'));
    await reader.seesText(reader.page.locator('main h1'), 'zip-42');
    await reader.sees(titles, ['title 42']);
};

exports.a_reader_is_not_offered_muting = async (reader, { token }) => {
    await reader.open({});
    await reader.page.getByLabel('Token').fill(token);
    await reader.press('Enter');
    await reader.seesText(reader.panel('Findings').locator('li div > a'), 'title 1');
    await reader.role('button', 'Sign out').waitFor();
    assert.equal(await reader.role('button', 'Mute').count(), 0);
};

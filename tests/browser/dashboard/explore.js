// Explore, Compare and the charts. The figures follow from tests/system/dashboard/test_explore.py.
'use strict';

const assert = require('node:assert/strict');

const of = service => `{service_name="${service}"}`;

function open(reader, start, service, [from, until], more = {}) {
    return reader.open({ view: 'explore', selector: of(service), from: start + from, until: start + until, ...more });
}

/** Waits until no answer is on its way that would move or replace something. */
const settles = reader => reader.sees(() => reader.page.locator('[aria-busy="true"]').count(), 0);

const seesTotal = (reader, title, expected) => reader.seesText(reader.panel(title).locator('header > .note'), expected);

async function brush(reader, title, from, to) {
    const plot = reader.panel(title).or(reader.role('img', title)).locator('.u-over');
    await plot.waitFor();
    await settles(reader);
    await reader.drag(plot, from, to);
}

exports.a_brush_inside_an_upload_shows_its_spike_everywhere = async (reader, { start }) => {
    for (const [service, uploads] of [['untimed', '1 upload, 1 in part'], ['timed', '1 upload']]) {
        await open(reader, start, service, [0, 40]);
        await brush(reader, 'CPU time', 21 / 40, 29 / 40);
        await reader.seesRows('Functions', rows => assert.deepEqual(rows.map(row => row.replace(/[\d.]+ s /g, '')),
            ['burn | 66.7% | 66.7%', 'serve | 33.3% | 33.3%', 'main | 0 0% | 100%']));
        await reader.seesText(reader.panel('Why'), /It is burn: 0(\.\d+)? cores → (2|1.99|2.01) cores per instance/);

        await open(reader, start, service, [21, 29]);
        await seesTotal(reader, 'CPU time', `24 s, from ${uploads}`);
        await reader.seesRows('Functions', ([first]) => assert.equal(first, 'burn | 16 s 66.7% | 16 s 66.7%'));
        await reader.seesText(reader.panel('Flame graph').locator('output'), /^\(all\) Total 24 s/);
        await settles(reader);
        await reader.panel('CPU time').locator('.u-over').hover();
        await reader.seesText(reader.role('tooltip'), /Total 3 cores$/);
    }
};

exports.brushing_a_spike_names_its_function = async (reader, { start }) => {
    for (const [seconds, view, chart] of [[10, '', 'CPU'], [60, 'explore', 'CPU time']]) {
        await open(reader, start, `tripled${seconds}`, [0, 180], { view });
        await brush(reader, chart, 96 / 180, (104 + seconds) / 180);
        await reader.seesText(reader.panel('Why'), /^Why\? CPU time: It is step7: 0.02\d+ cores → [01].\d+ cores per/);
    }
    await reader.click('All changes');
    await reader.seesRows('Changes', ([first]) => assert.match(first, /^step7 \|.* \| 1.5\d cores \|/));
    await reader.page.goBack();
    await reader.click('step7', reader.panel('Why'));
    await seesTotal(reader, 'Function', 'step7');
};

exports.why_fits_what_the_chart_shows = async (reader, { start }) => {
    for (const [view, chart, answer] of [
        ['smoothness', 'Over budget', /It is collect: 0% → 90.9% of the total, in slow render frames against the rest/],
        ['locks', 'Time blocked', /save held the lock for 300 ms of the 300 ms blocked/],
        ['crashes', 'Crashes', /SIGSEGV in free_texture is 1 of the 1 crash/],
    ]) {
        await open(reader, start, 'stutter', [0, 10], { view });
        await brush(reader, chart, 0.01, 0.99);
        await reader.seesText(reader.panel('Why'), answer);
    }
};

exports.one_function_of_a_name_is_chosen = async (reader, { start }) => {
    const figures = reader.panel('Function').locator('.figures');
    await open(reader, start, 'page', [0, 10]);
    await reader.panel('Functions').getByText('app.js:1', { exact: true }).click();
    await reader.seesText(figures, 'Self 2,000 11.8% Total 2,000 11.8%');
    await seesTotal(reader, 'Function', 'render app.js:1');
    await settles(reader);
    await reader.panel('Function').locator('.u-over').hover();
    await reader.seesText(reader.role('tooltip'), /Total 200\/s Self 200\/s$/);
    await reader.click('Callers', reader.panel('Function'));
    await reader.seesLabels('Callers', ['render app.js:1:0', 'click']);

    await reader.panel('Functions').locator('tr', { hasText: 'render', hasNotText: 'app.js' }).click();
    await reader.seesText(figures, /^Self 300 /);
    await reader.seesLabels('Callers', ['render :0:0', 'native']);

    await open(reader, start, 'page', [0, 10]);
    await reader.clickLabel('Call tree', 'render');
    await reader.seesText(figures, /^Self 2,000 /);
    const services = new URL(await reader.role('link', 'Services that run it').evaluate(link => link.href)).searchParams;
    assert.deepEqual(['function', 'file', 'selector'].map(name => services.get(name)), ['render', 'app.js', null]);
};

exports.an_open_function_leaves_the_table_and_closes_where_it_does_not_run = async (reader, { start }) => {
    await open(reader, start, 'api', [0, 120], { function: 'hash' });
    await reader.seesRows('Function', ['work.c:12 | 36 s | 36 s']);
    await reader.seesRows('Functions', rows => assert.equal(rows.length, 50));
    const { y, height } = await reader.panel('Functions').locator('.table').boundingBox();
    assert.ok(height > 10 * 27 && y + 10 * 27 < 768, `the table has ${height} px from ${y}`);

    await reader.role('combobox', 'Filter').fill('service_name="cart"');
    await reader.press('Enter');
    await reader.sees(() => reader.place().function, undefined);
    await reader.seesText(reader.panel('Function'), '');
};

exports.functions_and_changes_are_listed_by_the_collector = async (reader, { start }) => {
    for (const [view, title] of [['explore', 'Functions'], ['compare', 'Changes']]) {
        const seesFirst = name => reader.seesRows(title, ([first = '']) => assert.equal(first.split(' ')[0], name));
        await open(reader, start, 'api', [0, 120], { view });
        await reader.seesText(reader.panel(title).locator('.pager .note'), '1–50 of 63');
        await reader.panel(title).locator('th.name button').click();
        await seesFirst('hash');
        await reader.panel(title).locator('th.name button').click();
        await seesFirst('step59');
        await reader.click('Next');
        await seesFirst('step9');
        await reader.role('searchbox', 'Find a function').fill('/^STEP.?3$/');
        await reader.seesRows(title, rows => assert.deepEqual(rows.map(row => row.split(' ')[0]),
            ['step53', 'step43', 'step33', 'step23', 'step13', 'step3']));
    }
};

exports.routes_are_listed_and_lead_to_their_profiles = async (reader, { start }) => {
    await open(reader, start, 'routes', [0, 10]);
    await reader.role('combobox', 'Split by').selectOption('route');
    await reader.seesRows('By route', ([first]) => assert.equal(first, '/page/60 | 60 3.3%'));
    await reader.role('searchbox', 'Find a value').fill('e/7');
    await reader.seesRows('By route', ['/page/7 | 7 0.38%']);
    await reader.panel('By route').getByText('/page/7').click();
    await reader.seesRows('Functions', ['page7 | 7 100% | 7 100%', 'main | 0 0% | 7 100%']);
};

exports.a_chart_marks_releases_and_keeps_its_labels_apart = async (reader, { start, pods }) => {
    const plot = reader.panel('CPU time').locator('.u-over');
    await open(reader, start, 'api', [0, 120]);
    const mark = reader.role('list', 'Releases').locator('li');
    await reader.seesText(mark, '1.10');
    const [line, axis] = [await mark.boundingBox(), await plot.boundingBox()];
    assert.ok(Math.abs(line.x - axis.x - axis.width / 2) < 2);

    await open(reader, start, 'pods', [0, 10], { group_by: 'pod' });
    const entries = reader.panel('CPU time').locator('.legend button');
    await reader.seesText(entries, pods.join(' '));
    const inView = await entries.evaluateAll(buttons => buttons.map(button => [...button.querySelectorAll('[data-text]')]
        .filter(piece => piece.scrollWidth <= piece.clientWidth)
        .filter(piece => piece.getBoundingClientRect().right <= button.getBoundingClientRect().right)
        .map(piece => piece.dataset.text).join('…')));
    assert.equal(new Set(inView).size, 3);

    for (const seconds of [0.05, 1.2, 12]) {
        await open(reader, start, 'timed', [1, 1 + seconds]);
        const read = () => reader.panel('CPU time').locator('canvas').evaluate(canvas => {
            const context = canvas.getContext('2d');
            return (canvas.drawn?.labels ?? []).filter(({ text }) => text.includes(':'))
                .map(({ text, x }) => ({ text, x, half: context.measureText(text).width / 2 }));
        });
        const labels = await reader.sees(read, found => assert.ok(found.length > 1));
        assert.equal(new Set(labels.map(({ text }) => text)).size, labels.length);
        labels.slice(1).forEach(({ text, x, half }, i) => assert.ok(labels[i].x + labels[i].half < x - half, text));
    }
};

exports.a_stretch_of_the_heat_map_gives_its_flame_graph = async (reader, { start }) => {
    const map = reader.role('application', 'Heat map');
    const seesBurst = async () => {
        await reader.seesRows('Functions', ['collect | 100 ms 90.9% | 100 ms 90.9%', 'draw | 10 ms 9.1% | 10 ms 9.1%',
            'main | 0 0% | 110 ms 100%']);
        await reader.seesText(reader.panel('Flame graph').locator('output'), /^\(all\) Total 110 ms/);
        assert.deepEqual([reader.place().from, reader.place().until], [`${start + 3}.500`, `${start + 3}.600`]);
        await settles(reader);
    };
    await open(reader, start, 'stutter', [0, 10]);
    await reader.click('Heat map');
    await reader.seesLabels('Heat map', labels => assert.deepEqual(labels.slice(0, 3), ['0', '500 ms', '1 s']));
    await map.focus();
    await reader.press(...Array(4).fill('ArrowRight'), ...Array(25).fill('ArrowDown'));
    await reader.seesText(reader.panel('CPU time').locator('output'), '00:00:03.50 – 00:00:03.52: 30 ms');
    await reader.press(...Array(4).fill('Shift+ArrowUp'), 'Enter');
    await seesBurst();
    await reader.press('Escape');
    await seesTotal(reader, 'CPU time', '1.1 s, from 1 upload');
    await settles(reader);

    const box = await map.boundingBox();
    const { labels } = await reader.drawing('Heat map');
    const [bottom, , top, first] = labels;
    const column = (labels[4].x - first.x) / Number(labels[4].text.slice(-2));
    const move = row => reader.page.mouse.move(box.x + first.x + 3.5 * column,
        box.y + bottom.y + (top.y - bottom.y) * (row + 0.5) / 50);
    await move(29);
    await reader.page.mouse.down();
    await move(25);
    await reader.page.mouse.up();
    await seesBurst();

    // As a copied link has it.
    await reader.open({ ...reader.place(), from: '2023-11-15T00:00:03.5Z', until: '2023-11-15T00:00:03.6Z', why: 'cpu' });
    await reader.seesText(reader.panel('CPU time').locator('footer b'), '00:00:03.50 – 00:00:03.60');
    await reader.seesText(reader.panel('Why'), /collect: 0 cores → /);

    await open(reader, start, 'untimed', [0, 40], { chart: 'heat' });
    await reader.panel('CPU time').locator('.u-over').waitFor();
    assert.equal(await reader.role('button', 'Heat map').count(), 0);
};

exports.compare_follows_the_filter_and_leads_to_a_function = async (reader, { start }) => {
    const seesCulprit = name => reader.seesRows('Changes', ([first = '']) => assert.match(first, RegExp(`^${name} . Worse`)));
    await open(reader, start, 'api', [0, 120], { view: 'compare', base_from: start - 60, base_until: start });
    await reader.click('The last two releases');
    await seesCulprit('hash');
    await reader.role('combobox', 'Filter').fill('service_name="cart"');
    await reader.press('Enter');
    await seesCulprit('price');
    await reader.seesText(reader.role('group', 'Baseline'), /version = 7/);

    await reader.page.getByRole('button', { name: 'Baseline time' }).click();
    await reader.click('Last hour', reader.role('group', 'Baseline'));
    await reader.seesText(reader.panel('Verdict'), /^Too little data/);
    await reader.page.getByRole('button', { name: 'Baseline time' }).click();
    await reader.click('Same time');
    await seesCulprit('price');

    await reader.panel('Changes').getByText('price').click();
    await reader.seesRows('Function', ['work.c:12 | 24 s | 24 s']);
    await reader.click('Callers');
    await reader.seesLabels('Callers', ['price', 'main']);
    assert.equal(reader.place().selector, '{service_name="cart",version="8"}');
};

exports.compare_keeps_the_type_and_offers_only_its_measures = async (reader, { start }) => {
    const measures = reader.role('combobox', 'Measure').locator('option');
    await open(reader, start, 'api', [0, 120], { type: 'inuse_space' });
    await reader.click('Compare');
    await reader.seesRows('Changes', rows => assert.match(rows.join(), /cache \| *\| 64 MiB \| 64 MiB/));
    await reader.sees(() => measures.allTextContents(), ['Per instance', 'Share of the total']);
    await reader.role('combobox', 'Type').selectOption('cpu');
    await reader.role('combobox', 'Measure').selectOption('Per unit of requests');
    await reader.seesRows('Changes', ([first]) => assert.match(first, /^hash \| Worse \| 20 ms \| 40 ms/));
    await reader.role('combobox', 'Type').selectOption('inuse_space');
    await reader.seesRows('Changes', rows => assert.match(rows.join(), /cache \| *\| 64 MiB \| 64 MiB/));
};

// The overview, Explore and Compare. The figures follow from tests/system/support/dashboard_fleet.py.
'use strict';

const assert = require('node:assert/strict');

const API = '{service_name="api"}';
const API_FUNCTIONS = ['parse | 2.4 min 36.4% | 2.4 min 36.4%', 'hash | 2.4 min 36.4% | 2.4 min 36.4%'];

exports.overview_shows_each_service_and_leads_to_its_profile = async reader => {
    await reader.open();
    await reader.seesRows('Services', ['api | 3.3 cores | 384 MiB | – | 0', 'game | 0.192 cores | 100 MiB | 5% | 3']);
    await reader.seesText(reader.role('note', 'Coverage'), 'Coverage: clients dropped 7 samples.');
    await reader.panel('CPU').locator('.u-over').hover({ position: { x: 100, y: 40 } });
    await reader.seesText(reader.role('tooltip'), /api 3.3 cores$/);

    await reader.click('384 MiB');
    await reader.seesRows('Functions', ['cache | 384 MiB 100% | 384 MiB 100%', 'main | 0 B 0% | 384 MiB 100%']);
    assert.deepEqual(reader.place(), { view: 'explore', selector: API, type: 'inuse_space' });
};

exports.explore_completes_labels_sorts_and_goes_back = async reader => {
    const { page } = reader;
    await reader.open({ view: 'explore', selector: API });
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), '6.6 min, from 72 uploads');
    await reader.seesRows('Functions', rows => assert.deepEqual(rows.slice(0, 2).sort(), [...API_FUNCTIONS].sort()));
    assert.equal(await reader.role('note', 'Coverage').count(), 0);

    await reader.press('f');
    await page.keyboard.type('vers');
    await reader.seesText(reader.role('listbox').getByRole('option'), 'version');
    await reader.press('Enter');
    await reader.seesText(reader.role('listbox').getByRole('option'), '1.10 1.9');
    await reader.press('ArrowDown', 'ArrowDown', 'Enter');
    await reader.seesRows('Functions', rows => assert.equal(rows[0], 'parse | 1.2 min 40% | 1.2 min 40%'));
    assert.equal(reader.place().selector, '{service_name="api",version="1.9"}');

    await reader.click('Total');
    await reader.seesRows('Functions', rows =>
        assert.deepEqual(rows.slice(0, 2), ['main | 0 0% | 3 min 100%', 'serve | 0 0% | 2.7 min 90%']));
    await page.goBack();
    await page.goBack();
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), /^6.6 min/);
    await page.goForward();
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), /^3 min/);
};

exports.brushing_the_chart_chooses_a_time_range = async (reader, { start }) => {
    await reader.open({ view: 'explore', selector: API, group_by: 'version', from: start, until: start + 120 });
    await reader.seesText(reader.panel('CPU time').locator('.legend'), '1.9 1.10');
    await reader.drag(reader.panel('CPU time').locator('.u-over'), 25 / 120, 55 / 120);
    await reader.seesText(reader.panel('CPU time').locator('header > .note'), /^1.65 min/);
    assert.deepEqual([reader.place().from - start, reader.place().until - start], [25, 55]);
};

exports.flame_graph_zooms_searches_and_inverts = async reader => {
    const status = reader.panel('Flame graph').locator('footer');
    await reader.open({ view: 'explore', selector: '{service_name="api",version="1.9"}' });
    await reader.seesLabels('Call tree', ['(all)', 'main', 'compact', 'hash', 'serve', 'hash', 'parse', 'write']);
    await reader.role('searchbox', 'Find a function').fill('HASH');
    await reader.seesText(status, /Matches: 54 s \(30%\)$/);
    await reader.seesRows('Functions', ['hash | 54 s 30% | 54 s 30%']);

    await reader.clickLabel('Call tree', 'serve');
    await reader.page.reload();
    await reader.seesLabels('Call tree', ['(all)', 'main', 'serve', 'hash', 'parse', 'write']);
    await reader.role('application', 'Call tree').focus();
    await reader.press('ArrowDown', 'ArrowRight');
    await reader.seesText(status, /^write Total 54 s \(30%\) Self 54 s \(30%\)/);
    await reader.press('Enter');
    await reader.seesLabels('Call tree', ['(all)', 'main', 'serve', 'write']);

    await reader.click('Inverted');
    await reader.seesLabels('Call tree', labels =>
        assert.deepEqual(labels.slice(0, 6), ['(all)', 'hash', 'compact', 'main', 'serve', 'main']));
};

exports.a_line_shows_its_source = async reader => {
    await reader.open({ view: 'explore', selector: '{service_name="shop"}' });
    await reader.panel('Functions').getByText('parse').click();
    await reader.seesText(reader.panel('Function').locator('.line-text'), 'return "<b>parsed</b>";');
};

exports.a_function_has_lines_history_callers_and_callees = async reader => {
    await reader.open({ view: 'explore', selector: '{service_name="api",version="1.9"}', graph: 'sandwich' });
    await reader.panel('Functions').getByText('hash').click();
    await reader.seesRows('Function', ['hash.c:12 | 45 s | 45 s', 'hash.c:14 | 9 s | 9 s']);
    await reader.seesLabels('Callers', ['hash', 'compact', 'main', 'serve', 'main']);
    await reader.panel('Function').locator('.u-over').hover({ position: { x: 20, y: 20 } });
    await reader.seesText(reader.role('tooltip'), /Total 0.45 cores Self 0.45 cores$/);

    await reader.panel('Functions').getByText('serve').click();
    await reader.seesLabels('Callees', ['serve', 'hash', 'parse', 'write']);
    await reader.seesText(reader.panel('Function').locator('.figures'), 'Self 0 0% Total 2.7 min 90%');
};

exports.a_large_flame_graph_draws_what_fits_and_loads_what_was_cut = async reader => {
    await reader.open({ view: 'explore', selector: '{service_name="large"}', from: 0 });
    await reader.label('Call tree', 'a9');
    const { width } = await reader.role('application', 'Call tree').boundingBox();
    const { rectangles } = await reader.drawing('Call tree');
    assert.ok(rectangles > 221 && rectangles <= 221 + width, `${rectangles} rectangles for 10,000 nodes`);

    await reader.role('searchbox', 'Find a function').fill('/^c59$/');
    await reader.seesText(reader.panel('Flame graph').locator('.matches'), 'Matches: 200 (1.7%)');

    // Ties are cut by name, so the first reply has none of this branch's leaves.
    await reader.clickLabel('Call tree', 'a9');
    await reader.clickLabel('Call tree', 'b9');
    await reader.sees(async () => (await reader.drawing('Call tree')).rectangles, 3 + 60);
};

exports.compare_blames_the_function_that_grew = async reader => {
    const verdict = reader.panel('Verdict');
    await reader.open({ view: 'compare', selector: API });
    await reader.seesText(verdict, /^Regressed/);
    await reader.seesText(reader.role('group', 'Baseline'), /36 uploads from 3 instances version = 1.9/);
    await reader.seesRows('Changes', ([first, ...rest]) => {
        assert.match(first, /^hash \| Worse \| 30% \| 41.7% \| \+11.67 pp \| \+1\d\.\d\d pp to \+1\d\.\d\d pp$/);
        assert.doesNotMatch(rest.join(), /Worse|Better/);
    });

    await reader.role('combobox', 'Measure').selectOption('Per unit of requests');
    await reader.seesText(verdict, /5 ms → 6 ms \(\+20%\)/);
    await reader.seesRows('Changes', ([first]) => assert.match(first, /^hash \| Worse \| 1.5 ms \| 2.5 ms \| \+1 ms /));
    const redness = async name => {
        const { colour } = await reader.label('Differences', name);
        return parseInt(colour.slice(1, 3), 16) - parseInt(colour.slice(5), 16);
    };
    await reader.clickLabel('Differences', 'serve');
    await reader.seesText(reader.panel('Differential flame graph').locator('output'), /^serve Total 4.5 ms → 5.5 ms \(\+1 ms\)/);
    assert.ok(await redness('serve') > 100 && Math.abs(await redness('parse')) < 20);

    await reader.click('Swap the sides');
    await reader.seesText(verdict, /^Improved/);
    await reader.sees(() => redness('serve'), value => assert.ok(value < -100));
    await reader.click('With the period before');
    await reader.seesText(verdict, /^Too little data/);
};

exports.compare_takes_the_later_release_and_shows_memory_in_bytes = async reader => {
    await reader.open({ view: 'compare', type: 'inuse_space' });
    await reader.seesText(reader.role('group', 'Candidate'), /version = a71b02d/);
    await reader.seesText(reader.panel('Verdict'), /^Regressed.*It is remember/);
    await reader.seesRows('Changes', ([first, second]) => {
        assert.match(first, /^remember \| Worse \| 0 B \|/);
        assert.match(second, /^cache \|.* 48 MiB \| 48 MiB \|/);
    });
    await reader.clickLabel('Differences', 'cache');
    await reader.seesText(reader.panel('Differential flame graph').locator('output'), /^cache Total 48 MiB → 48 MiB/);
};

exports.awkward_names_stay_text = async (reader, { awkward, awkwardNames, awkwardService }) => {
    const { page } = reader;
    const seesNoMarkup = async () => assert.equal(await page.locator('body :is(script, i:not([class]), img[src=x])').count(), 0);
    await reader.open({ from: 0 });
    await reader.click(awkwardService, reader.panel('Services'));
    await reader.seesText(page.locator('main h1'), awkwardService);
    await reader.click('Its profiles');
    await reader.sees(() => reader.panel('Functions').locator('td.name').allTextContents(), [...awkwardNames, 'main']);
    await reader.seesLabels('Call tree', labels => assert.deepEqual(labels.slice(2), [...awkwardNames].sort()));
    for (const [position, name] of awkwardNames.entries()) {
        await reader.panel('Functions').locator('tbody tr').nth(position).click();
        await reader.seesText(reader.panel('Function').locator('.figures'), new RegExp(`^Self ${40 - 10 * position} `));
        assert.equal(reader.place().function, name);
    }
    await reader.clickLabel('Call tree', awkwardNames[0]);
    await reader.seesText(reader.role('tooltip').locator('b'), awkwardNames[0]);
    await reader.role('combobox', 'Filter').fill('zone=');
    await reader.role('option', awkwardNames[0]).click();
    await reader.seesText(reader.panel('Samples').locator('header > .note'), '100, from 1 upload');
    await seesNoMarkup();

    await reader.click('Export');
    const lines = (await reader.download(() => reader.click('Folded stacks'))).text.trim().split('\n');
    assert.deepEqual(lines.map(line => Number(/^main;[^;]+ (\d+)$/.exec(line)[1])).sort(), [10, 20, 30, 40]);

    await reader.open({ recording: awkward });
    await reader.clickLabel('Tracks', awkwardNames[0]);
    await reader.seesText(reader.panel('Timeline').locator('output b'), awkwardNames[0]);
    await seesNoMarkup();
};

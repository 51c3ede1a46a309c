// Recordings, and the lists that lead to them. The figures follow from tests/system/support/timeline_batches.py.
'use strict';

const assert = require('node:assert/strict');

const of = (service, view) => ({ view, selector: `{service_name="${service}"}`, from: '0' });
const selected = reader => reader.panel('Timeline').locator('output');
const total = (reader, title) => reader.panel(title).locator('.flame output');
const settled = reader => reader.sees(() => reader.page.locator('[aria-busy=true]').count(), 0);
const timeInView = reader => reader.page.getByLabel('Time in view');
const seesFirst = (reader, title, row) => reader.seesRows(title, ([first]) => assert.match(first ?? '', row));
const clickRow = (reader, title, text) => reader.panel(title).getByText(text, { exact: true }).click();

async function exportsOffered(reader) {
    await reader.click('Export');
    await reader.page.locator('.menu').waitFor();
    return reader.page.locator('.menu button').allInnerTexts();
}

exports.locks_are_sorted_searched_and_paged_whole_and_lead_to_one_wait = async reader => {
    const holders = reader.panel('Holders');
    await reader.open(of('locks', 'locks'));
    await reader.seesText(holders.locator('.pager .note'), '1–50 of 121');
    await reader.click('Main thread', holders);
    await seesFirst(reader, 'Holders', /^hold120 \| 1 \| 880 ms \| 880 ms$/);
    await reader.click('Next', holders);
    await seesFirst(reader, 'Holders', /^hold49 /);
    await holders.getByRole('searchbox').fill('HOLD107');
    await reader.seesRows('Holders', ['hold107 | 1 | 893 ms | 0']);

    await reader.seesText(reader.panel('Waits').locator('.pager .note'), '1–50 of 121');
    await clickRow(reader, 'Locks', 'lock 1');
    await reader.seesText(reader.panel('Waits').locator('.pager .note'), '1–50 of 60');
    await clickRow(reader, 'Waits', 'hold3');
    await reader.seesRows('This wait', ['Sleeping | 1 | 500 ms', 'Running | 2 | 3 ms']);
    await clickRow(reader, 'Holders', 'hold107');
    await reader.seesRows('Waits', ['Nov 14, 2023, 22:15:07.000 | 893 ms | hold107 | ask']);

    await reader.click('Timeline', reader.panel('This wait'));
    await reader.seesText(selected(reader), /^Blocked by hold107 Duration 893 ms .* Holder’s states .*Running 107 ms/);
    assert.equal(await reader.role('link', 'Explore this time').count(), 0);
    assert.deepEqual(await exportsOffered(reader), ['Chrome trace, for Perfetto', 'Firefox Profiler', 'speedscope']);
};

exports.a_render_frame_that_crosses_two_uploads_is_shown_whole = async (reader, { player }) => {
    await reader.open(of('player', 'smoothness'));
    await reader.seesRows('Causes', ['seek | 1 | 1 | 100% | 100 ms', '(no cause) | 3 | 0 | 0% | 4 ms']);
    await reader.seesRows('Releases', rows => assert.match(rows.join(), /^player 3.1 \| 4 \| 25% \| /));
    await clickRow(reader, 'Causes', '(no cause)');
    await reader.seesRows('Slowest render frames', rows =>
        assert.deepEqual(rows.map(row => row.slice(20)), ['20', '21', '22'].map(second =>
            `${second}.500 | 4 ms | 16 ms | player | 3.1`)));
    await reader.click('Show all');
    await seesFirst(reader, 'Slowest render frames', /22:13:20.960 \| 100 ms \| 16 ms \| player \| 3.1$/);

    await reader.panel('Slowest render frames').getByRole('link').first().click();
    await reader.seesText(selected(reader), /^Slow render frame Duration 100 ms /);
    await reader.seesLabels('Tracks', ['layout', 'paint']);
    await reader.seesLabels('Flame graph', ['(all)', 'main', 'layout', 'paint']);
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 90 ms/);

    await reader.click('Previous');
    await reader.seesRows('Markers', rows => assert.deepEqual(rows.map(row => row.split(' | ')[3]), ['early', 'layout', 'paint']));
    assert.equal(reader.place().recording, player[0]);
    assert.equal(await reader.role('link', 'Previous').count(), 0);
};

exports.a_recording_exports_the_chosen_type = async (reader, { player }) => {
    await reader.open({ recording: player[2] });
    await reader.page.getByLabel('Type', { exact: true }).selectOption('alloc_space');
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 4 KiB/);
    await reader.click('Export');
    await reader.click('Folded stacks');
    const find = () => reader.requests.find(url => url.includes('/export?'));
    const file = await fetch(await reader.sees(find, assert.ok));
    assert.equal(await file.text(), 'main;allocate 4096\n');
};

exports.a_webkit_profile_shows_the_calls_in_view = async (reader, { webkit }) => {
    await reader.open({ recording: webkit });
    await reader.seesText(reader.page.locator('h1'), 'Recordings / page café.json · Nov 14, 2023, 22:13:20 · 1 s · webkit');
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 1 s/);
    await reader.click('Zoom in');
    await reader.seesText(total(reader, 'Calls'), /^\(all\) Total 500 ms/);
    await reader.seesLabels('Flame graph', ['(all)', 'outer', 'first', 'second']);

    await reader.open(of('page', 'smoothness'));
    const answered = reader.page.waitForResponse(/\/spans\?.*name=outer/);
    await clickRow(reader, 'Spans', 'outer');
    await answered;
    await reader.seesLabels('Calls', ['outer', 'first', 'second']);
    await settled(reader);
    assert.equal(await reader.role('link', 'Samples inside').count(), 0);

    await reader.open({ ...of('player', 'smoothness'), calls: 'paint' });
    await reader.seesLabels('Calls', ['paint']);
    await settled(reader);
    await reader.click('Samples inside');
    await seesFirst(reader, 'Functions', /^paint \| 60 ms/);
};

exports.the_thread_picker_matches_the_tracks_and_narrows_everything = async (reader, { browser }) => {
    const picker = reader.page.getByLabel('Thread', { exact: true });
    const markers = reader.panel('Markers');
    await reader.open({ recording: browser });
    await reader.seesText(reader.role('note', 'Coverage'), 'Coverage: recording was paused for 300 ms.');
    await reader.seesText(reader.page.locator('.band.track'), 'GeckoMain Parent 1 GeckoMain Content 2 Whole process');
    assert.deepEqual(await picker.locator('option').allTextContents(),
        ['All', 'GeckoMain · Parent 1', 'GeckoMain · Content 2']);
    await reader.seesText(markers.locator('.pager .note'), '1–50 of 120');

    await picker.selectOption({ label: 'GeckoMain · Content 2' });
    await reader.seesText(reader.page.locator('.band.track'), 'GeckoMain Content 2');
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 20 ms/);
    await reader.seesText(markers.locator('.pager .note'), '1–50 of 60');

    await reader.drag(reader.page.locator('.ruler'), 0.155, 0.355);
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 4 ms/);
    await reader.seesRows('Markers', rows => assert.equal(rows.length, 20));
    const before = await timeInView(reader).innerText();
    await reader.press('w');
    await reader.seesText(timeInView(reader), text => assert.equal(Math.round(parseFloat(text) / parseFloat(before) * 10), 7));
    await reader.seesRows('Markers', rows => assert.equal(rows.length, 14));

    await markers.getByRole('searchbox').fill('/page/25');
    await reader.seesRows('Markers', ['250.000 ms | – | Mark | Content event | GeckoMain | url=/page/25']);
    await settled(reader);
    await clickRow(reader, 'Markers', 'Content event');
    await reader.seesText(selected(reader), /^Content event At 250 ms/);

    await reader.click('Explore this time');
    await reader.seesRows('Functions', rows =>
        assert.deepEqual(rows.map(row => row.split(' ').slice(0, 4).join(' ')), ['runContent | 20 ms', 'runParent | 10 ms']));
};

exports.what_the_collector_skipped_is_not_blamed_on_clients_or_told_on_locks = async (reader, { safari }) => {
    const coverage = reader.role('note', 'Coverage');
    await reader.open({ recording: safari });
    await reader.seesText(coverage, 'Coverage: the collector skipped 1 record in uploads.');
    await reader.open({ view: 'locks', selector: '{service_name=~"locks|safari"}', from: '0' });
    await reader.seesText(reader.page.locator('.figures'), / Waits 121 /);
    assert.deepEqual(await coverage.allInnerTexts(), []);
};

exports.a_heat_map_chooses_the_stretch_of_a_recording = async (reader, { browser }) => {
    await reader.open({ recording: browser });
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 30 ms/);
    await reader.click('Heat map');
    await reader.page.locator('.heat-map [tabindex]').focus();
    await reader.press(...Array(5).fill('Shift+ArrowUp'), 'Enter');
    await reader.seesText(timeInView(reader), '120 ms');
    await reader.seesText(total(reader, 'Samples'), /^\(all\) Total 6 ms/);
};

exports.a_recording_tells_of_missing_symbols_and_goes_to_a_marker_out_of_view = async (reader, { early }) => {
    await reader.open({ recording: early });
    await reader.seesText(reader.panel('Samples').locator('header > .note'), '25% is in code without symbols');
    await reader.seesLabels('Tracks', ['during']);
    await clickRow(reader, 'Markers', 'before');
    await reader.seesText(selected(reader), /^before Duration 100 ms /);
    await reader.seesLabels('Tracks', ['before']);
};

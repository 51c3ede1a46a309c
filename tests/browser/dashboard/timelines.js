// Smoothness, locks, crashes and recordings. The figures follow from tests/system/support/dashboard_fleet.py.
'use strict';

const assert = require('node:assert/strict');

const figures = reader => reader.page.locator('.figures');
const timeInView = reader => reader.page.getByLabel('Time in view');

exports.smoothness_leads_to_the_slow_cohort_and_to_one_render_frame = async reader => {
    await reader.open({ view: 'smoothness' });
    await reader.seesText(figures(reader), /^Render frames 200 Over budget 10 5% Median work 8(\.0\d)? ms .* Slowest 40 ms$/);
    await reader.seesText(reader.panel('Work per render frame').locator('.legend'), /Budget, 16 ms$/);
    await reader.seesRows('Causes', ['scroll | 10 | 10 | 100% | 40 ms', 'animation | 190 | 0 | 0% | 8 ms']);
    await reader.seesRows('Spans', rows => assert.equal(rows[1], 'load texture | 10 | 320 ms | 32 ms | 32 ms'));
    await reader.seesRows('Pauses', ['gc | 10 | 30 ms | 3 ms | 3 ms']);

    await reader.click('Flame graph of the slow ones');
    await reader.seesRows('Functions', rows => assert.equal(rows[0], 'decode_png | 320 ms 80% | 320 ms 80%'));
    await reader.seesLabels('Call tree', ['(all)', 'main', 'draw', 'decode_png', 'paint']);

    await reader.page.goBack();
    await reader.panel('Slowest render frames').getByRole('link').first().click();
    await reader.seesText(timeInView(reader), '120 ms');
    await reader.clickLabel('Tracks', 'load texture');
    await reader.seesText(reader.panel('Timeline').locator('output'), /^load texture Duration 32 ms /);
};

exports.locks_show_holders_waiters_and_chains = async reader => {
    await reader.open({ view: 'locks' });
    await reader.seesText(figures(reader), /^Blocked 500 ms On main threads 300 ms 60% Waits 2 In chains 1 /);
    assert.equal(await reader.role('note', 'Coverage').count(), 0, 'dropped samples say nothing about waits');
    await reader.seesRows('Holders', ['load | 1 | 300 ms | 300 ms', 'save | 1 | 200 ms | 0']);
    await reader.seesRows('Waiters', ['draw | 1 | 300 ms | 300 ms', 'load | 1 | 200 ms | 0']);
    await reader.seesRows('Chains', ['draw → load → save | 1 | 300 ms | 300 ms']);
    await reader.click('End of the chain');
    await reader.seesRows('Holders', ['save | 2 | 500 ms | 300 ms']);
    await reader.click('Main threads');
    await reader.seesLabels('Blocked time', ['(all)', 'save', 'load', '(blocked)', 'draw']);
};

exports.a_crash_has_its_group_stack_and_last_seconds = async reader => {
    await reader.open({ view: 'crashes' });
    await reader.seesRows('Groups', ([first, second]) => {
        assert.match(first, /^ \| SIGSEGV in free_texture .*texture.c:88 \| 2 \| game \| 2.0 \| – \| 2 \| /);
        assert.match(second, /^ \| SIGABRT .*Needs symbols/);
    });
    await reader.click('SIGSEGV in free_texture');
    await reader.seesRows('Stack', ['0 | free_texture | texture.c:88', '1 | draw | ', '2 | main | ']);
    await reader.seesText(reader.panel('This crash'), /level harbour$/);
    await reader.seesText(reader.panel('Samples').locator('output'), /^\(all\) Total 1.92 s/);
    await reader.seesText(reader.panel('The last seconds').locator('header'), /210 spans, 200 render frames/);

    await reader.panel('In the same group').getByText('handheld').click();
    await reader.seesText(reader.page.locator('.heading .tags'), /instance handheld/);
};

exports.missing_symbols_are_listed_and_can_be_uploaded = async (reader, { buildId }) => {
    await reader.open({ view: 'crashes' });
    await reader.seesRows('Missing symbols', [`/opt/libaudio.so | ${buildId} | 1 | 0%`]);
    await reader.panel('Groups').getByRole('link', { name: 'SIGABRT' }).click();
    await reader.seesRows('Stack', ['0 | 0x1234 | libaudio.so']);

    const symbols = 'MODULE Linux x86_64 33221100554477668899AABBCCDDEEFF0 libaudio.so\n' +
                    `INFO CODE_ID ${buildId}\nFILE 0 mixer.c\nFUNC 1200 100 0 mix_voices\n1200 100 21 0\n`;
    const [chooser] = await Promise.all([reader.page.waitForEvent('filechooser'), reader.click('Upload debug files')]);
    await chooser.setFiles({ name: 'libaudio.sym', mimeType: 'text/plain', buffer: Buffer.from(symbols) });
    await reader.seesRows('Stack', ['0 | mix_voices | mixer.c:21 | libaudio.so']);
    await reader.seesText(reader.page.locator('h1'), /SIGABRT in mix_voices/);
    await reader.page.request.delete(`${reader.server}/v1/symbols/${buildId}`);
};

exports.a_timeline_zooms_pans_and_narrows_its_flame_graph = async reader => {
    const selection = reader.panel('Timeline').locator('output');
    const samples = reader.panel('Samples').locator('output');
    await reader.open({ view: 'recordings', selector: '{instance="console"}' });
    await reader.panel('Recordings').locator('tr', { hasText: 'render frames' }).getByRole('link').click();
    await reader.seesText(reader.page.locator('.band'), 'main thread 1 Render frames up to 40 ms Spans 210 Lock waits ' +
        'Samples 480 loader thread Lock waits Whole process Pauses rss_bytes up to 100 MiB');
    await reader.seesText(samples, /^\(all\) Total 1.92 s/);

    await reader.drag(reader.page.locator('.ruler'), 0.1025, 0.2025);
    await reader.seesText(samples, /^\(all\) Total 192 ms/);
    await reader.clickLabel('Tracks', 'Blocked by load');
    await reader.seesText(selection, /^Blocked by load Duration 300 ms At 1 s Lock scene Waiter draw Holder load/);
    await reader.press('ArrowUp');
    await reader.seesText(selection, /^load texture Duration 32 ms At 508 ms/);
    await reader.press('ArrowRight', 'Enter');
    await reader.sees(() => reader.place().at, '1475999000..1572001000');

    await reader.page.reload();
    await reader.seesText(selection, /^load texture Duration 32 ms At 1.51 s/);
    const { x } = await reader.label('Tracks', 'load texture');
    await reader.drag(reader.role('application', 'Tracks').locator('canvas'), 0.5, 0.4);
    await reader.sees(async () => (await reader.label('Tracks', 'load texture')).x, moved => assert.ok(moved < x - 90));
    await reader.press('Escape');
    await reader.seesText(timeInView(reader), '10 s');
};

exports.a_large_timeline_draws_no_more_than_its_pixels_and_hides_no_slow_render_frame = async (reader, { large }) => {
    await reader.open({ recording: large });
    await reader.seesText(reader.panel('Timeline').locator('header'), /100,000 spans/);
    const { width } = await reader.role('application', 'Tracks').locator('canvas').boundingBox();
    const slowColour = await reader.page.evaluate(() => getComputedStyle(document.body).getPropertyValue('--bad'));
    for (const time of ['25 s', '12.5 s', '6.25 s']) {
        await reader.seesText(timeInView(reader), time);
        await reader.sees(() => reader.drawing('Tracks'), ({ rectangles, colours }) => {
            // Five rows of a box for every two pixels, the budget's dashes and the grid.
            assert.ok(rectangles > width && rectangles < 5 * width / 2 + width / 8 + 50, `${rectangles} rectangles`);
            assert.equal(colours[slowColour], 1);
        });
        await reader.click('Zoom in');
    }
};

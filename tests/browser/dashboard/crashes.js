// Working through crashes. Each of these has a collector of its own, with figures from dashboard_fleet.py.
'use strict';

const assert = require('node:assert/strict');

/** Titles and crashes, as in "TypeError in pay: 60". */
function seesGroups(reader, check) {
    const read = rows => rows.map(row => `${row.querySelector('a').innerText}: ${row.cells[2].innerText}`);
    return reader.sees(() => reader.panel('Groups').locator('tbody tr').evaluateAll(read), check);
}

async function seesTotals(reader, crashes, groups) {
    await reader.seesText(reader.panel('Groups').locator('header > .note'), `${crashes} in ${groups}`);
    await reader.seesText(reader.panel('Crashes').locator('header > .note'), `${parseInt(crashes)}, by service`);
}

exports.crashes_are_filtered_sorted_and_paged_by_the_collector = async (reader, { longTitle }) => {
    await reader.open({ view: 'crashes' });
    await reader.seesRows('Release health',
        ['1.1 | shop | 30,000 | 1 | 99.99% | – | –', '1.0 | shop | 4 | 1 | 75% | 2 | 50%']);
    await seesTotals(reader, '111 crashes', '53 groups');
    await reader.click('Next');
    await reader.seesText(reader.role('navigation', 'Pages'), /^51–53 of 53/);
    await reader.click('Last seen');
    await seesGroups(reader, rows => assert.deepEqual([rows.length, rows[0]], [50, `${longTitle}: 1`]));

    await reader.click('Unhandled');
    await seesTotals(reader, '55 crashes', '1 group');
    await reader.click('All');
    await reader.click('New in the latest');
    await seesGroups(reader, [`${longTitle}: 1`]);
    const isWhole = await reader.panel('Groups').getByText('New in 1.1').evaluate(badge => {
        const cell = badge.closest('td');
        return cell.scrollWidth <= cell.clientWidth &&
            badge.getBoundingClientRect().right <= cell.getBoundingClientRect().right;
    });
    assert.ok(isWhole, 'the title or its badge is cut off');
    await reader.click('Any release');
    await reader.role('searchbox', 'Find a crash').fill('ORDER 54 ');
    await seesGroups(reader, ['TypeError in pay, caused by KeyError in find: 55']);
};

exports.crashes_show_what_is_needed_to_fix_them = async reader => {
    const { page } = reader;
    await reader.open({ view: 'crashes' });
    await reader.panel('Groups').getByRole('link', { name: 'TypeError in pay' }).click();
    await reader.seesText(reader.panel('Source').locator('[aria-current]'), '7 <b>charge(card)</b>');
    await reader.seesText(reader.panel('Local variables').locator('dl'), 'cart {"items":2} password [Filtered]');
    await reader.seesRows('Breadcrumbs', ['−2 s | http | info | GET /cart status=500']);
    await reader.seesText(reader.panel('Request').locator('dl'), 'Method POST URL /pay Cookie [Filtered]');
    await reader.seesText(reader.panel('User').locator('dl'), 'id u0');
    await reader.seesRows('Tags', rows => assert.ok(rows.includes('zone | eu 80%, us 20%'), rows.join('\n')));
    await reader.seesText(reader.panel('Grouped by').locator('code'), /pay/);
    await reader.seesText(page.locator('.figures'), /^Crashes in the group 55 Users 3 Instances – /);
    assert.equal(await reader.panel('The last seconds').count(), 0);

    const others = reader.panel('In the same group');
    await others.getByRole('button', { name: 'When' }).click();
    await reader.sees(() => others.locator('[aria-current]').count(), 0);
    await others.locator('tbody tr').nth(30).click();
    await reader.seesText(page.locator('.message').first(), 'order 30 failed');
    const scrolled = () => others.locator('.table').evaluate(box => [box.scrollTop > 500, box.ownerDocument.documentElement.scrollTop]);
    const before = await scrolled();
    await reader.press('ArrowDown', 'Enter');
    await reader.seesText(page.locator('.message').first(), 'order 31 failed');
    assert.deepEqual(await scrolled(), [true, before[1]]);
    assert.equal(await others.locator('tr[aria-current]').evaluate(row => row === document.activeElement), true);
    await reader.click('Next', others);
    await reader.seesText(reader.role('navigation', 'Pages'), /^51–55 of 55/);
    await reader.click('us', reader.panel('Tags'));
    await reader.seesRows('In the same group', rows => assert.equal(rows.length, 11));

    await reader.click("KeyError: 'card'");
    await reader.seesRows('Stack', ['0 | find | shop.js:1']);
};

exports.crashes_are_merged_resolved_and_noted = async reader => {
    const heading = reader.page.locator('h1');
    const answer = async (button, label, text) => {
        await reader.click(button);
        await reader.role('textbox', label).fill(text);
        await reader.press('Enter');
    };
    await reader.open({ view: 'crashes', search: 'sync' });
    await reader.role('checkbox', 'Choose IOError in sync').check();
    await reader.role('checkbox', 'Choose OSError in sync').check();
    await reader.click('Merge');
    await seesGroups(reader, rows => assert.match(rows.join(), /^\w+ in sync: 6$/));

    await reader.panel('Groups').getByRole('link').click();
    await answer('Resolve in a release', 'Release', '1.2');
    await reader.seesText(heading, /in sync Resolved in 1.2$/);
    await answer('Note', 'Note', 'retried <i>now</i>');
    await reader.seesText(reader.page.locator('.group-note'), 'retried <i>now</i>');
    await reader.click('Reopen');
    await reader.seesText(heading, /in sync$/);
    await reader.click('Unmerge');
    await reader.click('OSError in sync');
    await reader.seesText(reader.page.locator('.figures'), /^Crashes in the group 4 /);
    await reader.click('Ignore');
    await reader.seesText(heading, /IOError in sync Ignored$/);

    await reader.click('Crashes', heading);
    await seesTotals(reader, '107 crashes', '52 groups');
    await reader.click('Ignored 1');
    await seesGroups(reader, ['IOError in sync: 4']);
};

exports.a_large_group_is_charted_sorted_paged_and_filtered_whole = async (reader, { start }) => {
    const { page } = reader;
    const others = reader.panel('In the same group');
    const seesBar = expected => reader.sees(async () => {
        await reader.panel('Crashes').locator('.u-over').hover();
        return (await reader.role('tooltip').locator('dt, dd').allTextContents()).join(' ');
    }, expected);
    const seesFirst = async (pages, message) => {
        await reader.seesText(others.getByRole('navigation').locator('.note'), pages);
        await reader.sees(() => others.locator('tbody tr').first().innerText(), new RegExp(`:${message.time}$`));
        await others.locator('tbody tr').first().click();
        await reader.seesText(page.locator('.message').first(), message.text);
    };
    // A step of this range is an hour, so one bar holds them all.
    await reader.open({ view: 'crashes', from: start - 48 * 3600, until: start + 48 * 3600 });
    await seesTotals(reader, '174 crashes', '10 groups');
    await seesBar(/^(app-\d 1 ){6}shop 165 All others 3$/);
    await reader.click('Unhandled');
    await seesTotals(reader, '119 crashes', '10 groups');
    await seesBar(/ shop 110 All others 3$/);
    await reader.role('checkbox', 'Choose IOError in sync').nth(0).check();
    await reader.role('checkbox', 'Choose IOError in sync').nth(1).check();
    await reader.seesText(reader.role('group', 'Triage'), 'Resolve Resolve in a release Ignore Note');

    await reader.panel('Groups').getByRole('link').first().click();
    await seesFirst('1–50 of 110', { time: '02:43', text: 'attempt 163' });
    await reader.seesLabels('Flame graph', ['(all)', 'main', 'retry']);
    await reader.click('Show all');
    await seesFirst('1–50 of 165', { time: '02:44', text: 'attempt 164' });
    await others.getByRole('button', { name: 'When' }).click();
    await seesFirst('1–50 of 165', { time: '00:00', text: 'attempt 0' });
    for (const pages of ['51–100', '101–150', '151–165']) {
        await reader.click('Next', others);
        await reader.seesText(others.getByRole('navigation').locator('.note'), `${pages} of 165`);
    }
    await seesFirst('151–165 of 165', { time: '02:30', text: 'attempt 150' });
    await reader.click('pod-b', reader.panel('Tags'));
    await seesFirst('1–50 of 55', { time: '00:02', text: 'attempt 2' });
};

// The feed of findings. Each of these has a collector of its own.
'use strict';

const assert = require('node:assert/strict');

exports.findings_are_ranked_muted_and_followed = async reader => {
    const seesTitles = check => reader.sees(() => reader.panel('Findings').locator('li div > a').allInnerTexts(), check);
    const costliest = 'api 1.5 spends 4% more CPU per request than 1.4, in <b>validateCart</b>';
    await reader.open({});
    await seesTitles([costliest, 'title 6', 'title 5', 'title 4', 'title 3']);
    await reader.seesText(reader.panel('Findings').locator('li .note').first(), /^api · 12 cores · since /);
    await reader.click('Show more');
    await seesTitles(titles => assert.equal(titles.length, 6));
    await reader.panel('Findings').getByRole('button', { name: 'Mute', exact: true }).first().click();
    await seesTitles(['title 6', 'title 5', 'title 4', 'title 3', 'title 2']);
    await reader.click('Over 1');
    await seesTitles(['title 7']);
    await reader.click('Muted 1');
    await seesTitles([costliest]);
    await reader.click('Unmute');
    await reader.click('Open 6');
    await reader.role('link', costliest).click();
    await reader.sees(() => new URL(reader.page.url()).search, '?view=compare&from=1&until=2');
};

exports.each_kind_of_finding_leads_to_its_evidence = async reader => {
    const follow = async service => {
        await reader.open({ selector: `{service_name="${service}"}` });
        await reader.panel('Findings').locator('li div > a').click();
    };
    await follow('slower');
    await reader.seesText(reader.panel('Verdict'), /^Regressed .* It is check\./);
    await follow('waiting');
    await reader.seesText(reader.panel('From holder to waiter').locator('.matches'), /^Matches: [\d.]+ s \(9\d/);
    assert.equal(reader.place().search, 'store');
    await follow('stuttering');
    await reader.seesRows('Releases', rows =>
        assert.match(rows.join(), /stuttering 1\.5 \|.* 20\.\d% .*stuttering 1\.4 \|.* 2\.\d% /));
    await follow('leaking');
    await reader.seesText(reader.panel('Function'), /^Function remember .* Total 8.5 MiB 14.5% /);
    await follow('crashing');
    await reader.seesText(reader.page.locator('h1'), /^Crashes \/ KeyError in /);
    await reader.seesText(reader.page.locator('.figures'), /^Crashes in the group 1 /);
};

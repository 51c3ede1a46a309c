// The feed of findings. It has a collector of its own.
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

// Files that are dropped on the page, and where each leads.
'use strict';

const assert = require('node:assert/strict');

const dialogOf = reader => reader.role('dialog', 'Upload');
const total = reader => reader.panel('Samples').locator('header > .note');

async function upload(reader, files, prepare = async () => {}) {
    await reader.drop(files);
    await reader.role('button', 'Upload', dialogOf(reader)).waitFor();
    await prepare();
    await reader.click('Upload', dialogOf(reader));
}

exports.old_files_get_their_own_services_and_are_found = async (reader, { files }) => {
    const main = reader.page.locator('main');
    await reader.open({ view: 'locks', selector: '{service_name="other"}' });
    await upload(reader, files, () => reader.role('textbox', 'Service of cart.cpu.pb').fill('basket'));
    await reader.seesText(dialogOf(reader).locator('li'), 'cart.cpu.pb Stored as pprof kasse-ü.pb Stored as pprof');
    await reader.sees(() => reader.place().selector, '{service_name=~"basket|kasse-ü"}');
    await reader.click('Close');
    for (const service of [/basket/, /kasse-ü/]) await reader.seesText(main, service);

    await upload(reader, { 'till.pb': files['cart.cpu.pb'] });
    await reader.seesText(reader.page.locator('h1'), /^Recordings \/ till /);
    await reader.seesText(main, /till\.pb/);
    await reader.click('Explore', reader.role('navigation', 'Views'));
    await reader.seesText(reader.page.getByRole('button', { name: /^Time range/ }), /^Nov 14, 2023/);
    await reader.seesText(total(reader), /^7,/);
};

exports.heap_files_of_one_process_give_their_difference = async (reader, { files }) => {
    await reader.open({ view: 'locks' });
    await upload(reader, files);
    /* The question has no default, so nothing has been sent. */
    await reader.page.getByRole('radio', { name: /^The growth/ }).check();
    assert.equal(await reader.role('textbox', 'Service').inputValue(), 'heap');
    await reader.click('Upload', dialogOf(reader));
    await reader.seesText(reader.panel('Memory allocated').locator('header > .note'), /^8 GiB,/);
    await reader.seesText(dialogOf(reader), /heap-9\.pb Stored as pprof .*baseline.* heap-1\.pb .* heap-5\.pb /);
};

exports.heap_files_that_come_one_by_one_are_not_added_up = async (reader, { files }) => {
    await reader.open({ view: 'locks' });
    const send = name => upload(reader, { [name]: files[name] }, () => reader.role('textbox', 'Service').fill('api'));
    await reader.role('button', 'Upload a profile').waitFor();
    await send('heap-9.pb');
    await reader.seesText(reader.page.locator('h1'), /heap-9\.pb/);
    await dialogOf(reader).waitFor({ state: 'hidden' });
    await send('heap-5.pb');
    await reader.seesText(dialogOf(reader), /continue those of the file of 2023-11-14T22:13:20Z, so only their growth counts/);
    await reader.open({ view: 'explore', type: 'alloc_space', from: '0' });
    await reader.seesText(reader.panel('Memory allocated').locator('header > .note'), /^105 GiB,/);
};

exports.debug_files_and_minidumps_land_in_the_right_place = async (reader, { debugFiles, dump }) => {
    const rows = () => dialogOf(reader).locator('li').allInnerTexts().then(all => all.map(row => row.replace(/\s+/g, ' ')));
    await reader.open({ view: 'locks', selector: '{service_name="player"}' });
    await upload(reader, { '5f0e.dmp': dump });
    await reader.seesText(reader.page.locator('h1'), /SIGSEGV/);
    await reader.seesText(reader.page.locator('main'), /player/);

    await upload(reader, debugFiles);
    await reader.seesText(reader.page.locator('h1'), /SIGSEGV in \w/);
    const [sym, lone, paired, elf, refused] = await reader.sees(rows, all => assert.match(all[4] ?? '', /PDB/));
    assert.match(sym, /^app\.txt Stored as symbols/);
    assert.match(lone, /^lone\.js\.map Stored as symbols no function is known/);
    assert.equal(paired, 'main.js.map with main.js Stored as symbols');
    assert.match(elf, /^shop Stored as symbols/);
    assert.match(refused, /^win\.pdb it is a PDB file; make a Breakpad \.sym/);
};

exports.a_download_keeps_its_name = async reader => {
    await reader.open({ view: 'explore' });
    await reader.click('Export');
    const { name } = await reader.download(() => reader.page.getByRole('button', { name: /^pprof/ }).click());
    assert.match(name, /^größe\./);
};

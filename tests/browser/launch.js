// Starts headless browsers that contact nothing by themselves, and can look up no host but localhost.
'use strict';

const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

const { chromium, firefox } = require('playwright-core');

const CHROMIUM_FLAGS = ['--disable-quic', '--no-first-run', '--disable-background-networking',
                        '--disable-component-update', '--disable-sync', '--no-proxy-server',
                        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'];

// Playwright's own preferences turn off updates, safe browsing, studies and the upload of telemetry.
const FIREFOX_PREFERENCES = {
    'browser.region.network.url': '',
    'dom.push.connection.enabled': false,
    'extensions.systemAddon.update.enabled': false,
    'network.captive-portal-service.enabled': false,
    'network.dns.disabled': true,
    'network.proxy.type': 0,
    'network.trr.mode': 5,
    'services.settings.server': 'data:,#remote-settings-dummy/v1',
    'toolkit.telemetry.server': '',
    'ui.prefersReducedMotion': 1,
};

/** Only a hang reaches this, even on a busy machine. */
exports.PATIENCE_MS = Number(process.env.BROWSER_PATIENCE_MS ?? 120000);

exports.launch = (executablePath, ...flags) => chromium.launch({ executablePath, args: [...CHROMIUM_FLAGS, ...flags] });

/** A stock Firefox, driven over WebDriver BiDi. It needs a home that its user owns, so it gets one of its own.
 * Playwright is not told of a script's downloads, so the browser has their folder as `downloadsPath`. */
exports.launchFirefox = async executablePath => {
    const home = mkdtempSync(join(tmpdir(), 'firefox-home-'));
    process.on('exit', () => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
    // Without the last, a released Firefox ignores the preference that turns off remote settings.
    const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, LANG: 'C.UTF-8', MOZ_CRASHREPORTER_DISABLE: '1',
                  MOZ_REMOTE_SETTINGS_DEVTOOLS: '1' };
    const downloadsPath = mkdtempSync(join(home, 'downloads-'));
    const options = { channel: 'moz-firefox', executablePath, env, downloadsPath, firefoxUserPrefs: FIREFOX_PREFERENCES };
    return Object.assign(await firefox.launch(options), { downloadsPath });
};

'use strict';

const { chromium } = require('playwright-core');

const FLAGS = ['--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update',
               '--disable-sync', '--no-proxy-server'];

/** Only a hang reaches this, even on a busy machine. */
exports.PATIENCE_MS = Number(process.env.BROWSER_PATIENCE_MS ?? 120000);

/** A headless Chromium that contacts nothing by itself. */
exports.launch = (executablePath, ...flags) => chromium.launch({ executablePath, args: [...FLAGS, ...flags] });

// Usage: node bundle.js OUTPUT.c
// Bundles the dashboard, and writes its files as the table that assets.h declares.
'use strict';

const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const zlib = require('node:zlib');
const esbuild = require('esbuild');

const CONTENT_TYPES = {
    '.css': 'text/css; charset=utf-8',
    '.html': 'text/html; charset=utf-8',
    '.js': 'text/javascript; charset=utf-8',
    '.svg': 'image/svg+xml',
};

/** The licences of the bundled libraries ask that their notices go with every copy. */
function notices() {
    const read = name => fs.readFileSync(path.join(__dirname, 'node_modules', name, 'LICENSE'), 'utf8');
    return ['preact', 'uplot'].map(name => `/*! ${name}\n${read(name)}*/`).join('\n');
}

function stringLiteral(bytes) {
    const escape = character => '\\' + character.charCodeAt(0).toString(8).padStart(3, '0');
    const lines = bytes.toString('latin1').match(/[^]{1,1000}/g);
    return lines.map(line => `"${line.replace(/[^ -~]|["\\?]/g, escape)}"`).join('\n');
}

function tableRow({ path: file, contents }) {
    const plain = Buffer.from(contents);
    const gzipped = zlib.gzipSync(plain);
    const tag = crypto.createHash('sha256').update(plain).digest('hex').slice(0, 20);
    return `{"${path.basename(file)}", "${CONTENT_TYPES[path.extname(file)]}", "W/\\"${tag}\\"",\n` +
           `${stringLiteral(plain)}, ${plain.length},\n${stringLiteral(gzipped)}, ${gzipped.length}},\n`;
}

const { outputFiles } = esbuild.buildSync({
    absWorkingDir: __dirname,
    entryPoints: ['src/main.tsx', 'src/index.html', 'src/icon.svg'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    footer: { js: notices() },
    bundle: true,
    minify: true,
    target: 'es2022',
    outdir: 'unwritten',
    write: false,
});
fs.writeFileSync(process.argv[2], '#include "ui/assets.h"\n\nconst sw_ui_asset sw_ui_assets[] = {\n' +
                                  outputFiles.map(tableRow).join('') + '{0}};\n');

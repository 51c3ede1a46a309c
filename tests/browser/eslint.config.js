'use strict';

const js = require('@eslint/js');

const NODE = ['Buffer', 'console', 'process', 'setTimeout', 'URL', 'URLSearchParams'];
// For the functions that the tests run inside the page.
const BROWSER = ['CanvasRenderingContext2D', 'DataTransfer', 'File', 'MutationObserver', 'Response', 'document',
                 'getComputedStyle', 'performance', 'requestAnimationFrame'];

module.exports = [
    js.configs.recommended,
    {
        languageOptions: {
            sourceType: 'commonjs',
            globals: Object.fromEntries([...NODE, ...BROWSER].map(name => [name, 'readonly'])),
        },
    },
];

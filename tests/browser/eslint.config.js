'use strict';

const js = require('@eslint/js');

const NODE = ['Buffer', 'btoa', 'console', 'fetch', 'process', 'setTimeout', 'URL', 'URLSearchParams'];
// For the functions that the tests run inside the page.
const BROWSER = ['CanvasRenderingContext2D', 'DataTransfer', 'File', 'HTMLAnchorElement', 'MutationObserver',
                 'Navigator', 'Response', 'addEventListener', 'atob', 'document', 'getComputedStyle', 'history',
                 'innerWidth', 'localStorage', 'location', 'performance', 'requestAnimationFrame', 'sessionStorage',
                 'window'];

module.exports = [
    js.configs.recommended,
    {
        languageOptions: {
            sourceType: 'commonjs',
            globals: Object.fromEntries([...NODE, ...BROWSER].map(name => [name, 'readonly'])),
        },
    },
];

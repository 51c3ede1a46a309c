'use strict';

const js = require('@eslint/js');
const typescript = require('typescript-eslint');

module.exports = typescript.config(
    js.configs.recommended,
    { rules: { 'max-len': ['error', 120] } },
    {
        files: ['src/**/*.ts'],
        extends: [typescript.configs.recommendedTypeChecked],
        languageOptions: { parserOptions: { project: ['tsconfig.json', 'tsconfig.browser.json'] } },
    },
    {
        files: ['tests/**/*.js'],
        languageOptions: {
            sourceType: 'commonjs',
            globals: Object.fromEntries(['Buffer', 'URL', 'console', 'document', 'performance', 'process', 'window',
                                         'setImmediate', 'setTimeout'].map(name => [name, 'readonly'])),
        },
    },
);

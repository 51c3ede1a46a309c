'use strict';

const js = require('@eslint/js');
const typescript = require('typescript-eslint');

const MARKUP = 'Names and labels come from uploads, and must stay text.';

module.exports = [
    js.configs.recommended,
    {
        files: ['*.js'],
        languageOptions: { sourceType: 'commonjs', globals: { __dirname: 'readonly', Buffer: 'readonly', process: 'readonly' } },
    },
    ...typescript.configs.strict.map(config => ({ ...config, files: ['src/**/*.{ts,tsx}'] })),
    {
        files: ['src/**/*.{ts,tsx}'],
        rules: {
            // The drawing code indexes typed arrays within bounds that it has just computed.
            '@typescript-eslint/no-non-null-assertion': 'off',
            'eqeqeq': ['error', 'smart'],
            'no-restricted-syntax': ['error',
                { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: MARKUP },
                { selector: 'MemberExpression[property.name=/^(inner|outer)HTML$/]', message: MARKUP }],
        },
    },
];

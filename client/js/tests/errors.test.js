'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { chainOf } = require('../dist/commonjs/core/errors.js');

const places = (message, stack) =>
    chainOf({ message, stack })[0].places.map(({ name, file, line }) => `${name} ${file} ${line}`);

test("V8's stacks, under a message that looks like one", () => {
    const message = 'failed:\n    at other (/other.js:9:9)';
    assert.deepEqual(places(message, `Error: ${message}
    at Cart.total [as sum] (/srv/my app (2)/cart.js:3:7)
    at Array.map (<anonymous>)
    at async new Order (https://shop.example/app.js?key=secret:4:1)
    at file:///srv/main.mjs:5:1`), [
        '(anonymous) file:///srv/main.mjs 5', 'new Order https://shop.example/app.js 4', 'Array.map  0',
        'Cart.total /srv/my app (2)/cart.js 3']);
});

test("Firefox's and Safari's stacks", () => {
    assert.deepEqual(places('x', 'total@https://shop.example/@lib/a.js:3:7\n@https://shop.example/b.js:5:1\n'),
                     ['(anonymous) https://shop.example/b.js 5', 'total https://shop.example/@lib/a.js 3']);
});

test('anything can be thrown', () => {
    const cyclic = new (class Refused extends Error {})('no');
    cyclic.cause = cyclic;
    const hostile = new Proxy({}, { get: () => assert.fail() });
    assert.deepEqual([null, 'text', Symbol('s'), hostile, cyclic].flatMap(chainOf).map(e => `${e.name}: ${e.message}`),
                     ['Error: null', 'Error: text', 'Error: Symbol(s)', 'Error: <object>', 'Refused: no']);
});

// For `node --require stackwell/register`: profiles a program that does not import the library.

import { start, status } from './index.js';

if (!start() && status().problem) {
    process.stderr.write(`stackwell: not profiling: ${status().problem}\n`);
}

import { basename } from 'node:path';

import type { Attributes } from '../core/batch.js';

let title = process.argv0;
let labels: Attributes = [];

/**
 * The attribute `role`, if the program has set its title: the word after "name: ", or else the first. The rest often
 * holds arguments, so it is never read.
 */
export function roleLabels(): Attributes {
    if (process.title !== title) {
        title = process.title;
        const [, role] = /^(?:[\w.-]+: +)?([A-Za-z][\w.-]{0,63})(?::? |:?$)/.exec(title) ?? [];
        labels = role && role !== basename(process.argv0) ? [['role', role]] : [];
    }
    return labels;
}

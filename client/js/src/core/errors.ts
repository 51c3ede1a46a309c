// Reads what was thrown. It may be any value, with getters that throw in their turn.

import { TEXT_CHARACTERS_MAX, type Place, type Thrown } from './batch.js';

const CAUSES_MAX = 8;
const DEPTH_MAX = 256;

export function textOf(value: unknown): string {
    try {
        return String(value);
    } catch {
        return `<${typeof value}>`;
    }
}

function member(value: unknown, name: string): unknown {
    try {
        return (value as Record<string, unknown> | null | undefined)?.[name];
    } catch {
        return undefined;
    }
}

/** V8 writes "    at NAME (WHERE)" or "    at WHERE"; Firefox and Safari write "NAME@WHERE". */
export function parseLine(line: string): Place | undefined {
    const [, name, where] = /^ +at (?:async )?(?:(.*?) \()(.*)\)$/.exec(line) ?? /^ +at (?:async )?()(.*)$/.exec(line)
        ?? /^([^@]*)@(.*:\d+)$/.exec(line) ?? [];
    if (where === undefined) {
        return undefined;
    }
    const [, file = '', row = '0', column = '0'] = /^(.*):(\d{1,9}):(\d{1,9})$/.exec(where) ?? [];
    // A URL's query may hold secrets, and changes with each release.
    return { name: name?.replace(/ \[as .*\]$/, '') || '(anonymous)', line: Number(row), column: Number(column),
             file: /^https?:/.test(file) ? file.replace(/[?#].*/, '') : file };
}

export function typeNameOf(error: unknown): string {
    const [name, maker] = [member(error, 'name'), member(member(error, 'constructor'), 'name')];
    // A subclass that sets no name inherits "Error".
    const chosen = typeof name === 'string' && name !== 'Error' ? name : maker;
    return typeof error === 'object' && typeof chosen === 'string' && chosen ? chosen : 'Error';
}

function describe(error: unknown): Thrown {
    const message = textOf(member(error, 'message') ?? error);
    const stack = member(error, 'stack');
    let trace = typeof stack === 'string' ? stack : '';
    // V8 begins with the message, whose own lines may look like code frames.
    const heading = message ? trace.indexOf(`: ${message}\n`) : -1;
    trace = heading < 0 ? trace : trace.slice(heading + message.length + 3);
    const places = trace.split('\n', DEPTH_MAX).flatMap(line => parseLine(line.slice(0, TEXT_CHARACTERS_MAX)) ?? []);
    return { name: typeNameOf(error), message: message.slice(0, TEXT_CHARACTERS_MAX), places: places.reverse(),
             cut: places.length > 0 && places.length >= Math.min(Number(member(Error, 'stackTraceLimit')), DEPTH_MAX) };
}

/** The exception, and then its causes. */
export function chainOf(error: unknown): Thrown[] {
    const chain = [error];
    for (let cause; (cause = member(chain.at(-1), 'cause')) && !chain.includes(cause) && chain.length <= CAUSES_MAX;) {
        chain.push(cause);
    }
    return chain.map(describe);
}

// Reads the comment "//# debugId=" near the end of a script's file.

import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';

const TAIL_BYTES = 2048;
const processStartMs = Date.now() - process.uptime() * 1000;

/** '' if there is none, and for a file that has changed since the process began, which may not be the one it runs. */
export function readDebugComment(file: string): string {
    try {
        const path = file.startsWith('file:') ? fileURLToPath(file) : file;
        const facts = isAbsolute(path) ? statSync(path) : undefined;
        if (!facts?.isFile() || facts.ctimeMs > processStartMs) {
            return '';
        }
        const tail = Buffer.alloc(TAIL_BYTES);
        const descriptor = openSync(path, 'r');
        try {
            const size = readSync(descriptor, tail, 0, TAIL_BYTES, Math.max(facts.size - TAIL_BYTES, 0));
            return /^\/\/# debugId=(\S+)\s*$/m.exec(tail.toString('latin1', 0, size))?.[1] ?? '';
        } finally {
            closeSync(descriptor);
        }
    } catch {
        return '';
    }
}

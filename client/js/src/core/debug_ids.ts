// The debug ids that bundlers and sentry-cli give scripts, by which the collector finds their source maps.

import { parseLine } from './errors.js';

/** What the injected code fills as each script loads: its id, by the stack of an error that was made in it. */
type Registry = Record<string, unknown> | undefined;

const FILES_MAX = 20_000;
const ID = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;

/** Profiles give a file's URL where errors give its path. */
function pathOf(file: string): string {
    try {
        return file.startsWith('file://') ? decodeURIComponent(file.slice('file://'.length)) : file;
    } catch {
        return file;
    }
}

export class DebugIds {
    private readonly stacks = new Set<string>();
    private readonly byPath = new Map<string, string>();

    /** `readComment` gives the id that a script states at its end, or ''. */
    constructor(private readonly readComment?: (file: string) => string) {}

    /** '' for a script that has none. */
    of(file: string): string {
        const path = pathOf(file);
        if (!this.byPath.has(path) && this.byPath.size < FILES_MAX) {
            this.readRegistries();
            if (!this.byPath.has(path)) {
                const id = this.readComment?.(file) ?? '';
                this.byPath.set(path, ID.test(id) ? id : '');
            }
        }
        return this.byPath.get(path) ?? '';
    }

    private readRegistries(): void {
        const { _sentryDebugIds, _debugIds } = globalThis as { _sentryDebugIds?: Registry; _debugIds?: Registry };
        for (const [stack, id] of Object.entries({ ..._sentryDebugIds, ..._debugIds })) {
            if (!this.stacks.has(stack) && typeof id === 'string' && ID.test(id)) {
                this.stacks.add(stack);
                const place = stack.split('\n').map(parseLine).find(each => each?.file);
                this.byPath.set(pathOf(place?.file ?? ''), id);
            }
        }
    }
}

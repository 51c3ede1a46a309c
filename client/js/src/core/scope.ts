// What the running code is inside: its span and its labels.

import type { Attributes, SpanRecord, Value } from './batch.js';
import { textOf } from './errors.js';

const ATTRIBUTES_MAX = 64;

export interface Scope {
    labels: Attributes;
    span?: SpanRecord;
    request?: ServedRequest;
}

/** What the scopes inside one request share. */
export interface ServedRequest {
    /** They change when its route becomes known. */
    readonly routeLabels: Attributes;
    /** How long code has run for it. */
    runningMs: number;
    /** Whether the program has ended its response. */
    isAnswered(): boolean;
}

export const NO_SCOPE: Scope = { labels: [] };

export interface Context {
    current(): Scope;
    run<T>(scope: Scope, work: () => T): T;
}

/** Follows calls, but not `await` or callbacks: browsers offer no way to. */
export class CallContext implements Context {
    private scope = NO_SCOPE;

    current(): Scope {
        return this.scope;
    }

    run<T>(scope: Scope, work: () => T): T {
        const outer = this.scope;
        this.scope = scope;
        try {
            return work();
        } finally {
            this.scope = outer;
        }
    }
}

export function labelsOf({ labels, request }: Scope): Attributes {
    if (!request || !labels.length) {
        return request?.routeLabels ?? labels;
    }
    return [...new Map([...request.routeLabels, ...labels])];
}

export function attributesOf(given: Record<string, unknown> | undefined, inherited: Attributes): Attributes {
    if (!given) {
        return inherited;
    }
    const merged = new Map(inherited);
    for (const [key, value] of Object.entries(given)) {
        if (value !== undefined) {
            merged.set(key, typeof value === 'boolean' || Number.isFinite(value) ? value as Value : textOf(value));
        }
    }
    return [...merged].slice(0, ATTRIBUTES_MAX);
}

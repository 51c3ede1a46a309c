// Carries the scope across `await` and callbacks, and notes when it changes, to match samples to it later.
// Node's hooks make every promise dearer, so they are switched on only by the first span, label or request.
// One hook does both jobs, which costs less than an AsyncLocalStorage beside it.

import { createHook, executionAsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';

import { NO_SCOPE, type Context, type Scope } from '../core/scope.js';

const CHANGES_MAX = 200_000;

const SCOPE = Symbol('stackwell.scope');

interface Resource {
    [SCOPE]?: Scope;
}

/** Each scope holds from its time until the next. */
export interface ScopeChanges {
    timesMs: number[];
    scopes: Scope[];
}

export class AsyncContext implements Context {
    /** Asks for an early batch, when half the room for changes is used. */
    onCrowded = (): void => {};
    private readonly interrupted: Scope[] = [];
    private readonly hook = createHook({
        init: (_id, _type, _trigger, resource: Resource) => {
            // Node uses some resources again.
            if (this.running !== NO_SCOPE || resource[SCOPE]) {
                resource[SCOPE] = this.running;
            }
        },
        before: () => {
            this.interrupted.push(this.running);
            this.enter(this.ofResource());
        },
        after: () => this.enter(this.interrupted.pop() ?? NO_SCOPE),
    });
    private hooked = false;
    private running = NO_SCOPE;
    private sinceMs = 0;
    private changes: ScopeChanges = { timesMs: [], scopes: [] };

    current(): Scope {
        return this.running;
    }

    /** The scope in which the running callback was set up. For an unhandled rejection, that of its promise. */
    ofResource(): Scope {
        return (executionAsyncResource() as Resource)[SCOPE] ?? NO_SCOPE;
    }

    run<T>(scope: Scope, work: () => T): T {
        if (!this.hooked) {
            this.hooked = true;
            this.hook.enable();
        }
        const outer = this.running;
        this.enter(scope);
        try {
            return work();
        } finally {
            this.enter(outer);
        }
    }

    private enter(scope: Scope): void {
        if (scope === this.running) {
            return;
        }
        const { timesMs, scopes } = this.changes;
        const nowMs = this.settle();
        this.running = scope;
        if (scopes.length <= CHANGES_MAX) {
            timesMs.push(nowMs);
            if (scopes.push(scopes.length < CHANGES_MAX ? scope : NO_SCOPE) === CHANGES_MAX / 2) {
                this.onCrowded();
            }
        }
    }

    /** Brings the running request's `runningMs` up to now, which it returns. */
    settle(): number {
        const nowMs = performance.now();
        if (this.running.request) {
            this.running.request.runningMs += nowMs - this.sinceMs;
        }
        return this.sinceMs = nowMs;
    }

    takeChanges(): ScopeChanges {
        const taken = this.changes;
        this.changes = { timesMs: [-Infinity], scopes: [this.running] };
        return taken;
    }

    close(): void {
        this.hook.disable();
    }
}

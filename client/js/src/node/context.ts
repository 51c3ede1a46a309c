// Carries the scope across `await` and callbacks, and notes when it changes, to match samples to it later.
// Node's hooks make every promise dearer, so they are switched on only by the first span or label.

import { AsyncLocalStorage, createHook } from 'node:async_hooks';

import { NO_SCOPE, type Context, type Scope } from '../core/scope.js';

const CHANGES_MAX = 200_000;

/** Each scope holds from its time until the next. */
export interface ScopeChanges {
    timesMs: number[];
    scopes: Scope[];
}

export class AsyncContext implements Context {
    /** Asks for an early batch, when half the room for changes is used. */
    onCrowded = (): void => {};
    private readonly storage = new AsyncLocalStorage<Scope>();
    private readonly interrupted: Scope[] = [];
    private readonly hook = createHook({
        before: () => {
            this.interrupted.push(this.running);
            this.enter(this.current());
        },
        after: () => this.enter(this.interrupted.pop() ?? NO_SCOPE),
    });
    private hooked = false;
    private running = NO_SCOPE;
    private changes: ScopeChanges = { timesMs: [], scopes: [] };

    current(): Scope {
        return this.storage.getStore() ?? NO_SCOPE;
    }

    run<T>(scope: Scope, work: () => T): T {
        if (!this.hooked) {
            this.hooked = true;
            this.hook.enable();
        }
        const outer = this.running;
        this.enter(scope);
        try {
            return this.storage.run(scope, work);
        } finally {
            this.enter(outer);
        }
    }

    private enter(scope: Scope): void {
        const { timesMs, scopes } = this.changes;
        if (scope !== this.running && scopes.length <= CHANGES_MAX) {
            timesMs.push(performance.now());
            if (scopes.push(scopes.length < CHANGES_MAX ? scope : NO_SCOPE) === CHANGES_MAX / 2) {
                this.onCrowded();
            }
        }
        this.running = scope;
    }

    takeChanges(): ScopeChanges {
        const taken = this.changes;
        this.changes = { timesMs: [-Infinity], scopes: [this.running] };
        return taken;
    }

    close(): void {
        this.hook.disable();
        this.storage.disable();
    }
}

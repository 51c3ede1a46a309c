// Carries the scope across `await` and callbacks, and notes when it changes, to match samples to it later.
//
// Two kinds of hook can do that. Node's async hooks follow promises and callbacks, and make each of them dearer. V8's
// promise hooks follow only promises, and cost a tenth as much. Neither is on before the first span, label or request.
//
// Async hooks are the rule. They rest, and promise hooks stand in, while a server answers request after request without
// setting up a callback. They are not needed to see that one does: Node numbers timers, ticks and I/O in any case. So
// when a request that is not yet answered has used up numbers, they wake, and know its callbacks by those numbers.

import { AsyncResource, createHook, executionAsyncId, executionAsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { promiseHooks } from 'node:v8';

import { NO_SCOPE, type Context, type Scope } from '../core/scope.js';
import { ScopeLog, type ScopeChanges } from './scope_log.js';

/** Async hooks rest after so many requests in a row, within one batch, that set up no callback. */
const PLAIN_REQUESTS_MIN = 500;
/** What Node itself sets up to send any response, beside timers that keep nothing alive. */
const ROUTINE = new Set(['PROMISE', 'TickObject', 'WRITEWRAP', 'SHUTDOWNWRAP']);

const SCOPE = Symbol('stackwell.scope');

interface Resource {
    [SCOPE]?: Scope;
    hasRef?(): boolean;
}

const nextAsyncId = (): number => new AsyncResource('stackwell', 0).asyncId();

export class AsyncContext implements Context {
    readonly log = new ScopeLog();
    private readonly interrupted: Scope[] = [];
    private readonly asyncHook = createHook({
        init: (_id, type, _trigger, resource: Resource) => {
            // Node uses some resources again.
            if (this.running !== NO_SCOPE || resource[SCOPE]) {
                resource[SCOPE] = this.running;
                if (this.plainRequests && !ROUTINE.has(type) && (type !== 'Timeout' || resource.hasRef?.())) {
                    this.plainRequests = 0;
                }
            }
        },
        before: () => this.interrupt(this.ofCallback()),
        after: () => this.goOn(),
    });
    private hooks: 'none' | 'async' | 'promise' = 'none';
    /** Set while promise hooks are on. They outlast a rest, for async hooks never see the promises made during it. */
    private stopPromiseHooks?: () => void;
    private stopWatchingRejections?: () => void;
    private wokenMs = 0;
    /** The program's own spans and labels may reach any callback, however late. */
    private mayRest = true;
    private plainRequests = 0;
    private tryingToRest?: NodeJS.Immediate;
    /** During a rest, the last id from before the running scope was entered. */
    private asyncId = 0;
    /** The callbacks that ended the latest rest. */
    private missed = { afterId: 0, beforeId: 0, scope: NO_SCOPE };
    private rejected?: Scope;
    private running = NO_SCOPE;
    private sinceMs = 0;

    current(): Scope {
        return this.running;
    }

    private ofCallback(): Scope {
        const scope = (executionAsyncResource() as Resource)[SCOPE];
        if (scope) {
            return scope;
        }
        const id = executionAsyncId();
        return id > this.missed.afterId && id < this.missed.beforeId ? this.missed.scope : NO_SCOPE;
    }

    /** The scope in which the running callback was set up. For an unhandled rejection, that of its promise. */
    ofException(rejection: boolean): Scope {
        return (rejection ? this.rejected : undefined) ?? this.ofCallback();
    }

    run<T>(scope: Scope, work: () => T): T {
        this.mayRest = false;
        this.wake();
        return this.runAt(scope, performance.now(), work);
    }

    /** For the scope of a request, after expectRequest. */
    runAt<T>(scope: Scope, nowMs: number, work: () => T): T {
        const outer = this.running;
        this.change(scope, nowMs);
        try {
            return work();
        } finally {
            this.enter(outer);
        }
    }

    /** Chooses the hooks for a new request. `open` has those that go on, oldest first. */
    expectRequest(open: Map<unknown, { startMs: number }>): void {
        if (++this.plainRequests <= PLAIN_REQUESTS_MIN || !this.mayRest) {
            this.wake();
        } else if (this.hooks === 'async' && !this.tryingToRest && !open.size) {
            // Not at once, for Node numbers promises until the callback that disables its hooks has ended.
            this.tryingToRest = setImmediate(() => {
                this.tryingToRest = undefined;
                if (this.hooks === 'async' && this.mayRest && this.plainRequests > PLAIN_REQUESTS_MIN && !open.size) {
                    this.rest();
                }
            }).unref();
        }
        if (this.hooks === 'async' && this.stopPromiseHooks && this.running === NO_SCOPE) {
            const [oldest] = open.values();
            if (!oldest || oldest.startMs > this.wokenMs) {
                this.stopPromiseHooks();
                this.stopPromiseHooks = undefined;
                this.interrupted.length = 0;
            }
        }
    }

    private rest(): void {
        this.enter(NO_SCOPE);
        this.hooks = 'promise';
        this.asyncHook.disable();
        this.interrupted.length = 0;
        this.stopWatchingRejections ??= watchRejections(promise => this.rejected = promise?.[SCOPE]);
        this.stopPromiseHooks ??= promiseHooks.createHook({
            init: promise => {
                if (this.running !== NO_SCOPE) {
                    (promise as Resource)[SCOPE] = this.running;
                }
            },
            before: promise => this.interrupt((promise as Resource)[SCOPE] ?? NO_SCOPE),
            after: () => this.goOn(),
        }) as () => void;
    }

    private wake(): void {
        if (this.hooks !== 'async') {
            if (this.hooks === 'promise' && this.running !== NO_SCOPE) {
                this.missed = { afterId: this.asyncId, beforeId: nextAsyncId(), scope: this.running };
            }
            [this.hooks, this.plainRequests, this.wokenMs] = ['async', 0, performance.now()];
            this.asyncHook.enable();
        }
    }

    private interrupt(scope: Scope): void {
        this.interrupted.push(this.running);
        this.enter(scope);
    }

    /** A hook that was switched on inside a callback hears only of its end. */
    private goOn(): void {
        this.enter(this.interrupted.pop() ?? NO_SCOPE);
    }

    private enter(scope: Scope): void {
        if (scope !== this.running) {
            this.change(scope, performance.now());
        }
    }

    private change(scope: Scope, nowMs: number): void {
        if (this.hooks === 'promise') {
            const id = nextAsyncId();
            if (id > this.asyncId + 1 && this.running.request?.isAnswered() === false) {
                this.wake();
            }
            this.asyncId = id;
        }
        this.settle(nowMs);
        this.running = scope;
        this.log.add(scope, nowMs);
    }

    /** Brings the running request's `runningMs` up to now. */
    settle(nowMs: number): void {
        const { request } = this.running;
        if (request) {
            request.runningMs += nowMs - this.sinceMs;
        }
        this.sinceMs = nowMs;
    }

    takeChanges(): ScopeChanges {
        this.plainRequests = 0;
        return this.log.take(this.running);
    }

    close(): void {
        this.hooks = 'none';
        this.asyncHook.disable();
        this.stopPromiseHooks?.();
        this.stopWatchingRejections?.();
    }
}

/** Hears which promise nobody handles. A listener would change what Node does about it. Returns what undoes it. */
function watchRejections(hear: (promise?: Resource) => void): () => void {
    const emitter = process as { emit: (event: string, ...details: unknown[]) => boolean };
    const { emit } = emitter;
    const watching = emitter.emit = function (this: unknown, event, ...details) {
        if (event === 'unhandledRejection') {
            hear(details[1] as Resource | undefined);
        }
        return emit.call(this, event, ...details);
    };
    return () => {
        if (emitter.emit === watching) {
            emitter.emit = emit;
        }
    };
}

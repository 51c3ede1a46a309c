// Notes when the scope changes, to match samples to it later.

import { NO_SCOPE, type Scope } from '../core/scope.js';

const CHANGES_MAX = 200_000;
/** How far back a scope is looked for, to be replaced. */
const RECENT = 8;
/** A shorter time between two steps of one scope counts as its own. */
const GAP_MS_MIN = 0.005;

/** Each scope holds from its time until the next. */
export interface ScopeChanges {
    timesMs: Float64Array;
    spanIds: Float64Array;
    scopes: Scope[];
}

/** The index of the change that holds at this time, or -1. */
export function changeAt({ timesMs }: ScopeChanges, timeMs: number): number {
    let [low, high] = [0, timesMs.length];
    while (low < high) {
        const middle = (low + high) >> 1;
        [low, high] = timesMs[middle]! <= timeMs ? [middle + 1, high] : [low, middle];
    }
    return low - 1;
}

/** An interrupt may call take(), but comes only at a call or a loop. */
export class ScopeLog {
    /** Asks for an early batch, when half the room is used. */
    onCrowded = (): void => {};
    // Pages that are never written take no memory.
    private readonly timesMs = new Float64Array(CHANGES_MAX + 1);
    private readonly spanIds = new Float64Array(CHANGES_MAX + 1);
    private readonly scopes: Scope[] = [];
    private count = 0;

    add(scope: Scope, timeMs: number): void {
        const last = this.count - 1;
        if (last > 0 && last < CHANGES_MAX && this.scopes[last - 1] === scope && this.scopes[last] === NO_SCOPE
            && timeMs - this.timesMs[last]! < GAP_MS_MIN) {
            this.count = last;
        } else if (this.count <= CHANGES_MAX) {
            const index = this.count++;
            const noted = index < CHANGES_MAX ? scope : NO_SCOPE;
            this.timesMs[index] = timeMs;
            this.spanIds[index] = noted.span?.id ?? 0;
            this.scopes[index] = noted;
            if (index === CHANGES_MAX / 2) {
                this.onCrowded();
            }
        }
    }

    /**
     * Lets go of a brief scope, in favour of a lasting one with the same labels and span name. To keep every request
     * until its batch is cut would cost the garbage collector more than all else that is done for it.
     */
    replace(scope: Scope, alike: Scope): void {
        for (let index = Math.max(0, this.count - RECENT); index < this.count; index++) {
            if (this.scopes[index] === scope) {
                this.scopes[index] = alike;
            }
        }
    }

    take(running: Scope): ScopeChanges {
        const { count } = this;
        const taken = { timesMs: this.timesMs.slice(0, count), spanIds: this.spanIds.slice(0, count),
                        scopes: this.scopes.slice(0, count) };
        this.scopes.fill(NO_SCOPE, 0, count);
        this.count = 0;
        this.add(running, -Infinity);
        return taken;
    }
}

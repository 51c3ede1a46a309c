// Records garbage collections as pauses.
//
// Node reports each in a callback of its own, when the collection has just emptied the processor's caches. So that
// only notes three numbers, and they are encoded together.

import { constants, PerformanceObserver, type PerformanceEntry } from 'node:perf_hooks';

import type { Attributes } from '../core/batch.js';
import type { Recorder } from '../core/recorder.js';

const NOTED_MAX = 3 * 1024;

const KINDS = new Map<number | undefined, Attributes>([
    [constants.NODE_PERFORMANCE_GC_MINOR, [['kind', 'minor']]],
    [constants.NODE_PERFORMANCE_GC_MAJOR, [['kind', 'major']]],
    [constants.NODE_PERFORMANCE_GC_INCREMENTAL, [['kind', 'incremental']]],
    [constants.NODE_PERFORMANCE_GC_WEAKCB, [['kind', 'weak callbacks']]],
]);

export class Collections {
    /** The start, duration and kind of each. */
    private readonly noted: number[] = [];
    // Node 18 has takeRecords, but its type declarations do not.
    private readonly observer = new PerformanceObserver(list => this.note(list.getEntries())) as
        PerformanceObserver & { takeRecords(): PerformanceEntry[] };

    constructor(private readonly recorder: Recorder) {
        this.observer.observe({ entryTypes: ['gc'] });
    }

    private note(entries: PerformanceEntry[]): void {
        for (let index = 0; index < entries.length && this.recorder.recording; index++) {
            const entry: PerformanceEntry & { detail?: unknown } = entries[index]!;
            this.noted.push(entry.startTime, entry.duration, (entry.detail as { kind?: number })?.kind ?? 0);
        }
        if (this.noted.length >= NOTED_MAX) {
            this.record();
        }
    }

    private record(): void {
        const noted = this.noted.splice(0);
        this.recorder.recordAlways(batch => {
            for (let index = 0; index < noted.length; index += 3) {
                if (this.recorder.admit()) {
                    batch.addPause(noted[index]!, noted[index + 1]!, 'gc', KINDS.get(noted[index + 2]) ?? []);
                }
            }
        });
    }

    drain(): void {
        this.note(this.observer.takeRecords());
        this.record();
    }

    close(): void {
        this.observer.disconnect();
    }
}

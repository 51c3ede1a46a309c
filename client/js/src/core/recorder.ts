// One running profiler: fills a batch, hands it over when it is due, and follows pauses and orders.

import { Batch, identity, PointKind, randomHex, type Attributes, type Thread } from './batch.js';
import { any, NONE, plus, type Counts } from './counts.js';
import { DebugIds } from './debug_ids.js';
import { chainOf, textOf } from './errors.js';
import type { Settings } from './options.js';
import { labelsOf, type Context, type Scope } from './scope.js';
import { Steering, type Plan } from './steering.js';
import type { UploadQueue } from './uploader.js';

export const VERSION = '0.1.0';

const RECORDS_PER_SECOND_MAX = 10_000;
const RECORDS_AT_ONCE_MAX = 20_000;
const COUNTERS_MAX = 2000;
const COUNTER_INTERVAL_MS = 1000;
const EXCEPTIONS_PER_BATCH_MAX = 100;

/** The counts are totals since the start. */
export interface Status {
    /** Paused is by the application, and disabled by an order. */
    state: 'recording' | 'paused' | 'disabled' | 'stopped';
    rate: number;
    /** The capture being followed, or ''. */
    order: string;
    samplesRecorded: number;
    samplesDelivered: number;
    samplesDropped: number;
    failedUploads: number;
    overheadNs: number;
    /** Why the latest start, upload or flush that failed did so. */
    problem: string;
}

/** What the library itself did on the sampled thread, from when the batch began. */
export interface OwnWork {
    cpuNs: number;
    untilMs: number;
}

export interface Sampler {
    /** Samples from now on count, or do not. It may go on at an earlier rate until the next collect. */
    setRecording(recording: boolean, rate: number): void;
    /** Adds the samples so far to the batch, and goes on at this rate. At 0 it stops. */
    collect(batch: Batch, rate: number, ownWork: OwnWork): void;
}

/** What differs between Node and a browser. */
export interface Platform {
    library: string;
    runtime: string;
    thread: Thread;
    batchBytesMax: number;
    uploader: UploadQueue;
    context: Context;
    sampler?: Sampler;
    /** The running thread's CPU time, where that can be read. */
    cpuNs?: () => number;
    /** The debug id that a script's file states, where files can be read. */
    readDebugComment?: (file: string) => string;
    /** Sets a timer that keeps nothing alive, and returns what cancels it. */
    later(work: () => void, delayMs: number): () => void;
    /** Hears when the next batch is due, so that it can call cutOverdue() if the timer never fires. */
    expectCut?(delayMs: number): void;
    /** Records what observers hold but have not yet delivered. `last` is true before the last batch. */
    drain(last?: boolean): void;
    /** Removes the listeners and observers. */
    detach(): void;
}

export class Recorder {
    /** Whether spans and the like are wanted now. */
    recording = false;
    private readonly steering: Steering;
    private plan: Plan;
    private readonly debugIds: DebugIds;
    private batch: Batch;
    private paused = false;
    private stopped = false;
    private blindSinceMs?: number;
    private cancelTimer = (): void => {};
    private lastSpanId = parseInt(randomHex(12), 16);
    private allowance = RECORDS_AT_ONCE_MAX;
    private allowanceMs = performance.now();
    private readonly counters = new Map<string, { name: string; labels: Attributes; amount: number; timeMs: number }>();
    private countersSinceMs = 0;
    /** How many calls are changing the batch. */
    private entered = 0;
    private ownWork: OwnWork;
    private exceptions = 0;
    private dropped = NONE;
    private lossesReported = NONE;
    private samplesRecorded = 0;
    private ownCpuNs = 0;
    private overheadNs = 0;
    private problem = '';

    constructor(private readonly settings: Settings, readonly platform: Platform) {
        const startCpuNs = platform.cpuNs?.() ?? 0;
        this.steering = new Steering(settings);
        this.plan = this.steering.plan();
        this.debugIds = new DebugIds(platform.readDebugComment);
        this.batch = new Batch(platform.thread, this.plan.rate, file => this.debugIds.of(file));
        platform.uploader.onReply = (reply, ageMs) => this.guard(() => this.hear(reply, ageMs));
        this.applyState();
        this.schedule();
        this.ownWork = { cpuNs: (platform.cpuNs?.() ?? 0) - startCpuNs, untilMs: performance.now() };
    }

    /** Whether code that has interrupted this thread must leave the recorder alone. */
    get busy(): boolean {
        return this.entered > 0;
    }

    /** A fault of the library's must not become the application's. */
    guard(work: () => void): void {
        this.entered++;
        try {
            work();
        } catch (error) {
            this.problem = `the library failed: ${textOf(error)}`;
        }
        this.entered--;
    }

    private state(): Status['state'] {
        return !this.plan.enabled ? 'disabled' : this.paused ? 'paused' : 'recording';
    }

    private applyState(): void {
        const now = performance.now();
        this.recording = this.state() === 'recording' && !this.stopped;
        if (this.recording || this.stopped) {
            if (this.blindSinceMs !== undefined && this.admit()) {
                this.batch.addBlindSpot(this.blindSinceMs, now - this.blindSinceMs);
            }
            this.blindSinceMs = undefined;
        } else {
            this.blindSinceMs ??= now;
        }
        this.platform.uploader.setClientHeader(this.steering.header(this.platform.library, this.state(), this.plan));
        this.guard(() => this.platform.sampler?.setRecording(this.recording, this.plan.rate));
    }

    setPaused(paused: boolean): void {
        if (paused !== this.paused) {
            this.guard(() => {
                this.platform.drain();
                this.paused = paused;
                this.applyState();
            });
        }
    }

    private hear(reply: string, ageMs: number): void {
        if (!this.stopped) {
            this.steering.listen(reply, ageMs);
            const [plan, earlier] = [this.steering.plan(), this.plan];
            if (plan.enabled !== earlier.enabled || plan.order !== earlier.order || plan.rate !== earlier.rate) {
                this.cut();
            }
        }
    }

    private untilDueMs(): number {
        return Math.max(1, Math.min(this.plan.uploadIntervalMs, this.plan.untilMs - performance.now() + 1));
    }

    private schedule(): void {
        this.cancelTimer();
        if (!this.stopped) {
            this.cancelTimer = this.platform.later(() => this.cut(), this.untilDueMs());
            this.platform.expectCut?.(this.untilDueMs());
        }
    }

    /** Hands over the batch and begins the next, under the plan that holds now: one batch has one rate. */
    cut(): void {
        this.guard(() => this.handOver());
        this.guard(() => this.schedule());
    }

    /** The same, from an interrupt. It sets no timer, since the interrupted code may be setting one. */
    cutOverdue(): void {
        const { busy } = this;
        if (!busy) {
            this.guard(() => this.handOver());
        }
        this.platform.expectCut?.(busy ? 0 : this.untilDueMs());
    }

    private handOver(): void {
        const { platform } = this;
        const startCpuNs = platform.cpuNs?.() ?? 0;
        this.guard(() => platform.drain());
        this.moveCounters();
        const batch = this.batch;
        this.plan = this.steering.plan();
        this.batch = new Batch(platform.thread, this.plan.rate, file => this.debugIds.of(file));
        this.exceptions = 0;
        const goesOn = this.state() === 'recording' && !this.stopped;
        this.guard(() => platform.sampler?.collect(batch, goesOn ? this.plan.rate : 0, this.ownWork));
        this.applyState();
        const collectedCpuNs = platform.cpuNs?.() ?? 0;
        this.ownCpuNs += collectedCpuNs - startCpuNs;
        this.guard(() => this.send(batch));
        const endCpuNs = platform.cpuNs?.() ?? 0;
        this.ownCpuNs += endCpuNs - collectedCpuNs;
        this.ownWork = { cpuNs: endCpuNs - startCpuNs, untilMs: performance.now() };
    }

    private send(batch: Batch): void {
        const { uploader, library, cpuNs } = this.platform;
        const counts = batch.counts();
        const reportedDrops = plus(this.dropped, plus(uploader.totals.toReport, this.lossesReported, -1));
        [this.dropped, this.lossesReported] = [NONE, uploader.totals.toReport];
        if (any(counts) || any(reportedDrops)) {
            const earlierNs = this.overheadNs;
            this.overheadNs = this.ownCpuNs + (uploader.totals.cpuNs ?? 0);
            this.samplesRecorded += counts[0];
            const body = batch.encode(this.settings, library, reportedDrops, cpuNs && this.overheadNs - earlierNs);
            uploader.enqueue({ body, counts, reportedDrops });
        } else if (!this.stopped) {
            uploader.enqueue({ body: identity(this.settings).bytes().slice(), counts, reportedDrops });
        }
    }

    /** Whether there is room for one more record. If not, it counts as dropped. */
    admit(kind: Counts = [0, 0, 1]): boolean {
        if (this.allowance < 1) {
            const now = performance.now();
            this.allowance = Math.min(this.allowance + (now - this.allowanceMs) * RECORDS_PER_SECOND_MAX / 1000,
                                      RECORDS_AT_ONCE_MAX);
            this.allowanceMs = now;
        }
        if (this.allowance < 1) {
            this.dropped = plus(this.dropped, kind);
            return false;
        }
        this.allowance--;
        return true;
    }

    /** Adds one record, unless there are too many. Work that never yields still has its full batches sent. */
    record(add: (batch: Batch) => void, kind?: Counts): void {
        if (this.recording && this.admit(kind)) {
            this.recordAlways(add);
        }
    }

    /** For records whose number the caller bounds. */
    recordAlways(add: (batch: Batch) => void): void {
        if (this.recording) {
            this.guard(() => add(this.batch));
            this.cutIfFull();
        }
    }

    private cutIfFull(): void {
        if (this.batch.size >= this.platform.batchBytesMax && !this.busy) {
            this.cut();
        }
    }

    nextSpanId(): number {
        return ++this.lastSpanId;
    }

    /** Increments are added up for a second, so that a counter in a hot path makes few points. */
    count(name: string, amount: number, labels: Attributes): void {
        const timeMs = performance.now();
        if (timeMs - this.countersSinceMs >= COUNTER_INTERVAL_MS) {
            this.guard(() => this.moveCounters());
            this.countersSinceMs = timeMs;
            this.cutIfFull();
        }
        const key = labels.length ? JSON.stringify([name, labels]) : `:${name}`;
        const counter = this.counters.get(key);
        if (counter) {
            counter.amount += amount;
        } else if (this.counters.size < COUNTERS_MAX) {
            this.counters.set(key, { name, labels, amount, timeMs });
        } else {
            this.dropped = plus(this.dropped, [0, 0, 1]);
        }
    }

    private moveCounters(): void {
        for (const { timeMs, name, amount, labels } of this.counters.values()) {
            this.batch.addPoint(timeMs, PointKind.Counter, name, amount, labels);
        }
        this.counters.clear();
    }

    /** Also while paused. One that ends the program is never crowded out by those before it. */
    reportException(error: unknown, handled: boolean, fatal = false, scope?: Scope): void {
        if (!this.plan.enabled) {
            return;
        }
        if (++this.exceptions > EXCEPTIONS_PER_BATCH_MAX && !fatal) {
            this.dropped = plus(this.dropped, [0, 0, 1]);
            return;
        }
        const { context, runtime } = this.platform;
        this.guard(() => this.batch.addCrash(performance.now(), chainOf(error), handled,
                                             [...labelsOf(scope ?? context.current()), ['runtime', runtime]]));
    }

    /** Hands over the last batch. The caller stops the uploader. */
    finish(): void {
        this.guard(() => this.platform.drain(true));
        this.stopped = true;
        this.applyState();
        this.cut();
        this.guard(() => this.platform.detach());
    }

    status(): Status {
        const { delivered, lost, failedUploads, problem } = this.platform.uploader.totals;
        return { state: this.stopped ? 'stopped' : this.state(), rate: this.plan.rate, order: this.plan.order,
                 samplesRecorded: this.samplesRecorded, samplesDelivered: delivered[0], samplesDropped: lost[0],
                 failedUploads, overheadNs: this.overheadNs, problem: this.problem || problem };
    }
}

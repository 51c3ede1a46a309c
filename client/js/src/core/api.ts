// The calls that Node and browsers share. Without a running profiler they only run the work that they are given.

import { PointKind, type Attributes, type SpanRecord } from './batch.js';
import { textOf, typeNameOf } from './errors.js';
import type { Recorder, Status } from './recorder.js';
import { attributesOf, labelsOf, type Scope } from './scope.js';
import { end, session } from './session.js';

export type { Status };
export { VERSION } from './recorder.js';

/** Strings, numbers and booleans stay as they are, and other values become text. */
export type Values = Record<string, unknown>;

export interface OpenSpan {
    /** Only the first call counts. */
    end(): void;
}

export interface RenderFrameOptions {
    /** Default: a sixtieth of a second. */
    budgetMs?: number;
    /** Why it ran. */
    causes?: readonly string[];
}

const TIMEOUT_MS_MAX = 86_400_000;

const renderFrameEndsMs = new WeakMap<Recorder, number>();

const bounded = (ms: number): number => (ms > 0 ? Math.min(ms, TIMEOUT_MS_MAX) : 0);

function active(): Recorder | undefined {
    return session.running?.recording ? session.running : undefined;
}

/** Uploads what is recorded, and says whether the collector stored it in time. Retries go on. */
export async function flush(timeoutMs = 10_000): Promise<boolean> {
    const recorder = session.running;
    recorder?.cut();
    return await recorder?.platform.uploader.flush(bounded(timeoutMs)) ?? false;
}

/** Stops recording, and says whether the rest was delivered in time. */
export async function stop(timeoutMs = 2000): Promise<boolean> {
    return await end()?.platform.uploader.stop(bounded(timeoutMs)) ?? false;
}

/** Records nothing but exceptions until resume(). Queries show the gap in their coverage. */
export function pause(): void {
    session.running?.setPaused(true);
}

export function resume(): void {
    session.running?.setPaused(false);
}

/** Of the running profiler, or else of the latest start() or stop(). */
export function status(): Status {
    return (session.running ?? session.ended)?.status() ?? {
        state: 'stopped', rate: 0, order: '', samplesRecorded: 0, samplesDelivered: 0, samplesDropped: 0,
        failedUploads: 0, overheadNs: 0, problem: session.problem,
    };
}

class Span {
    readonly scope: Scope;
    private readonly record: SpanRecord;
    private readonly parent?: SpanRecord;
    private ended = false;

    constructor(private readonly recorder: Recorder, name: string, private readonly values?: Values) {
        const { labels, span: parent, request } = recorder.platform.context.current();
        this.parent = parent;
        this.record = { name: textOf(name), id: recorder.nextSpanId(), parentId: parent?.id ?? 0,
                        depth: parent ? parent.depth + 1 : 0, childrenMs: 0, startMs: performance.now() };
        this.scope = { labels, span: this.record, request };
    }

    end(asynchronous: boolean, failure?: { error: unknown }): void {
        if (this.ended) {
            return;
        }
        this.ended = true;
        const wallMs = performance.now() - this.record.startMs;
        if (this.parent) {
            this.parent.childrenMs += wallMs;
        }
        this.recorder.record(batch => {
            const attributes = attributesOf(this.values, labelsOf(this.scope));
            batch.addSpan(this.record, wallMs, asynchronous,
                          failure ? [...attributes, ['error', typeNameOf(failure.error)]] : attributes);
        }, [0, 1, 0]);
    }
}

/** Times `work`, and the promise that it returns, if any. Samples taken inside carry the span's id and name. */
export function span<T>(name: string, work: () => T): T;
export function span<T>(name: string, attributes: Values, work: () => T): T;
export function span<T>(name: string, second: Values | (() => T), third?: () => T): T {
    const work = third ?? second as () => T;
    const recorder = active();
    if (!recorder) {
        return work();
    }
    const open = new Span(recorder, name, third && second as Values);
    let result: T | undefined;
    let failure: { error: unknown } | undefined = { error: undefined };
    // No catch: Node would show a rethrow, and not the throw, as the place where the program died.
    try {
        result = recorder.platform.context.run(open.scope, work);
        failure = undefined;
    } finally {
        if (!(result instanceof Promise)) {
            open.end(false, failure);
        }
    }
    // The caller gets a new promise, because a handler on its own would hide a rejection that nobody handles.
    return !(result instanceof Promise) ? result : result.then(
        (value: unknown) => {
            open.end(true);
            return value;
        },
        (error: unknown) => {
            open.end(true, { error });
            throw error;
        }) as T;
}

/** An asynchronous span for an operation that ends in a callback. It is no parent to other spans. */
export function startSpan(name: string, attributes?: Values): OpenSpan {
    const recorder = active();
    const open = recorder && new Span(recorder, name, attributes);
    return { end: () => open?.end(true) };
}

/** Adds these attributes to all that is recorded inside `work`. */
export function labels<T>(values: Values, work: () => T): T {
    const context = active()?.platform.context;
    const outer = context?.current();
    return context && outer ? context.run({ ...outer, labels: attributesOf(values, outer.labels) }, work) : work();
}

/** Times the making of one render frame. */
export function renderFrame<T>(work: () => T, { budgetMs = 1000 / 60, causes = [] }: RenderFrameOptions = {}): T {
    const recorder = active();
    const startMs = performance.now();
    try {
        return work();
    } finally {
        recorder?.record(batch => {
            const [endMs, previousEndMs] = [performance.now(), renderFrameEndsMs.get(recorder)];
            renderFrameEndsMs.set(recorder, endMs);
            const reasons = attributesOf(Object.fromEntries(causes.map(cause => [cause, true])), []);
            batch.addRenderFrame(startMs, endMs - startMs, bounded(budgetMs), previousEndMs && startMs - previousEndMs,
                                 reasons, currentLabels(recorder));
        });
    }
}

function currentLabels(recorder: Recorder): Attributes {
    return labelsOf(recorder.platform.context.current());
}

/** Adds a whole number to a counter. */
export function count(name: string, amount = 1): void {
    const recorder = active();
    if (recorder && Number.isFinite(amount)) {
        recorder.count(textOf(name), amount, currentLabels(recorder));
    }
}

/** Records a reading. */
export function gauge(name: string, level: number): void {
    const recorder = Number.isFinite(level) ? active() : undefined;
    recorder?.record(batch => batch.addPoint(performance.now(), PointKind.Gauge, textOf(name), level,
                                             currentLabels(recorder)));
}

/** Records that something happened now. */
export function mark(name: string, attributes?: Values): void {
    const recorder = active();
    recorder?.record(batch => batch.addPoint(performance.now(), PointKind.Mark, textOf(name), 0,
                                             attributesOf(attributes, currentLabels(recorder))));
}

/** Reports an exception that the program caught, as a handled crash. */
export function reportException(error: unknown): void {
    session.running?.reportException(error, true);
}

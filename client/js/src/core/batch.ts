// One Recording of schema/recording.proto, whose field numbers these are. Times are those of performance.now().

import type { Counts } from './counts.js';
import type { Settings } from './options.js';
import { Writer, zigzag } from './wire.js';

export type Value = string | number | boolean;
export type Attributes = readonly (readonly [key: string, value: Value])[];

export interface Thread {
    name: string;
    main: boolean;
    processId?: number;
    threadId?: number;
}

/** A function, or a place in one. Lines and columns count from 1, and 0 is unknown. */
export interface Place {
    name: string;
    file: string;
    line: number;
    column: number;
}

export interface Thrown {
    name: string;
    message: string;
    /** From the root. */
    places: Place[];
    /** Whether callers are missing. */
    cut: boolean;
}

export interface SpanRecord {
    name: string;
    id: number;
    parentId: number;
    depth: number;
    startMs: number;
    childrenMs: number;
}

const UNITS = { samples: 'count', wall: 'nanoseconds', cpu: 'nanoseconds', alloc_space: 'bytes', inuse_space: 'bytes' };
export type SampleType = keyof typeof UNITS;

/** Values of one type that are no samples of the thread's stack, and have no time within the batch. */
interface Sums {
    type: SampleType;
    track: number;
    stacks: number[];
    values: number[];
    attributes: number[];
    spanIds: number[];
}

export enum PointKind { Mark, Counter, Gauge }

export const TEXT_CHARACTERS_MAX = 4096;
const LANE = 2;
const ASYNCHRONOUS: Attributes = [['asynchronous', true]];
const TIME_UNIT_NS = 10_000;

const ns = (ms: number): number => Math.round(ms * 1e6);

export function randomHex(digits: number): string {
    // Node 18 has no global crypto. A page may have seeded Math.random.
    const source = (globalThis as { crypto?: { getRandomValues(bytes: Uint8Array): Uint8Array } }).crypto;
    const bytes = source?.getRandomValues(new Uint8Array(digits))
        ?? Array.from({ length: digits }, () => Math.floor(Math.random() * 16));
    return Array.from(bytes, byte => (byte % 16).toString(16)).join('');
}

/** The start of every batch. Alone, it is the empty batch with which a client asks for orders. */
export function identity(settings: Settings): Writer {
    const out = new Writer().text(201, randomHex(32)).text(202, settings.service).text(203, settings.instance);
    for (const [name, value] of settings.labels) {
        out.nested(204, new Writer().text(1, name).text(2, value));
    }
    return out;
}

/** Methods that return a number give a row of a table, from 1. */
export class Batch {
    readonly startMs = performance.now();
    private readonly startUnixMs = Date.now();
    private readonly body = new Writer();
    private readonly record = new Writer();
    /** By the table's field, and then by what tells its rows apart. */
    private readonly tables = new Map<number, Map<string, number>>();
    private readonly attributeLists = new WeakMap<Attributes, number>();
    private readonly stacks = new Map<number, number>();
    private readonly parentDistances: number[] = [];
    private readonly stackCodeFrames: number[] = [];
    private readonly samples = { times: [] as number[], stacks: [] as number[], wallNs: [] as number[],
                                 cpuNs: [] as number[], attributes: [] as number[], spanIds: [] as number[] };
    private readonly sums = new Map<string, Sums>();
    private ownTrack = 0;
    private asynchronousLane = 0;
    private spans = 0;
    private other = 0;

    constructor(private readonly thread: Thread, readonly rate: number,
                private readonly debugIdOf: (file: string) => string) {}

    get size(): number {
        return this.body.size;
    }

    counts(): Counts {
        return [this.samples.stacks.length, this.spans, this.other];
    }

    private row(field: number, key: string, make: () => Writer | string): number {
        let table = this.tables.get(field);
        if (!table) {
            this.tables.set(field, table = new Map<string, number>());
        }
        let row = table.get(key);
        if (row === undefined) {
            const content = make();
            table.set(key, row = table.size + 1);
            void (typeof content === 'string' ? this.body.text(field, content) : this.body.nested(field, content));
        }
        return row;
    }

    private string(value: string): number {
        return value ? this.row(210, value, () => value.slice(0, TEXT_CHARACTERS_MAX)) : 0;
    }

    /** `start` is where the function begins. Names are not unique in JavaScript, so that is part of its identity. */
    codeFrame(start: Place, line = 0, column = 0): number {
        const [name, file] = [this.string(start.name), this.string(start.file)];
        const callee = this.row(212, `${name} ${file} ${start.line} ${start.column}`, () => new Writer()
            .reference(1, name).reference(3, file).reference(4, start.line).reference(5, start.column)
            .reference(6, file && 1).reference(7, file && 1));
        return this.row(213, `${callee} ${line} ${column}`, () => new Writer().number(1, callee).reference(2, line)
            .reference(3, column).reference(4, file && this.moduleOf(start.file)));
    }

    /** A script's debug id is the build id of a module without a name. */
    private moduleOf(file: string): number {
        const id = this.debugIdOf(file);
        return id ? this.row(211, id, () => new Writer().number(2, this.string(id))) : 0;
    }

    /** The stack that stands for missing callers. */
    cutStack(): number {
        return this.stack(0, this.row(213, 'cut', () => new Writer().number(7, 1)));
    }

    /** A stack of names that stand for no function, from the root. */
    namedStack(...names: string[]): number {
        return names.reduce(
            (parent, name) => this.stack(parent, this.codeFrame({ name, file: '', line: 0, column: 0 })), 0);
    }

    stack(parent: number, codeFrame: number): number {
        const key = parent * 2 ** 26 + codeFrame;
        let stack = this.stacks.get(key);
        if (stack === undefined) {
            this.stacks.set(key, stack = this.stackCodeFrames.push(codeFrame));
            this.parentDistances.push(stack - parent);
        }
        return stack;
    }

    private attributes(pairs: Attributes): number {
        let last = pairs.length && this.attributeLists.get(pairs);
        if (last === undefined) {
            last = pairs.reduce((previous, [key, value]) => this.attribute(previous, this.string(key), value), 0);
            this.attributeLists.set(pairs, last);
        }
        return last;
    }

    private attribute(previous: number, key: number, value: Value): number {
        return this.row(215, `${previous} ${key} ${typeof value} ${value}`, () => {
            const row = new Writer().reference(1, previous).number(2, key);
            if (typeof value !== 'number') {
                return typeof value === 'string' ? row.number(3, this.string(value)) : row.number(6, Number(value));
            }
            const whole = Number.isInteger(value) && Math.abs(value) <= 2 ** 52;
            return whole ? row.number(4, zigzag(value)) : row.double(5, value);
        });
    }

    private track(): number {
        const { name, processId, threadId, main } = this.thread;
        return this.ownTrack ||= this.row(216, '', () => new Writer().number(2, this.string(name)).number(4, processId)
            .number(5, threadId).reference(6, Number(main)));
    }

    private lane(name: string, attributes: Attributes = []): number {
        const parent = this.track();
        return this.row(216, name, () => new Writer().number(1, LANE).number(2, this.string(name)).number(3, parent)
            .reference(7, this.attributes(attributes)));
    }

    private otherThreads(name: string): number {
        return this.row(216, `\0${name}`,
                        () => new Writer().number(2, this.string(name)).number(4, this.thread.processId));
    }

    private sampleType(type: SampleType): number {
        return this.row(221, type, () => new Writer().text(1, type).text(2, UNITS[type]));
    }

    /** Begins a record, in a buffer that the next one reuses. */
    private at(timeMs: number): Writer {
        return this.record.clear().number(1, zigzag(ns(timeMs - this.startMs)));
    }

    private addOther(field: number, record: Writer): void {
        this.other++;
        this.body.nested(field, record);
    }

    addSample(timeMs: number, stack: number, wallMs: number, cpuMs: number, spanId: number, labels: Attributes): void {
        this.samples.times.push(Math.round(ns(timeMs - this.startMs) / TIME_UNIT_NS));
        this.samples.stacks.push(stack);
        this.samples.wallNs.push(ns(wallMs));
        this.samples.cpuNs.push(ns(cpuMs));
        this.samples.spanIds.push(spanId);
        this.samples.attributes.push(this.attributes(labels));
    }

    /** `threads` names those that the value belongs to, if not this one. */
    addSum(type: SampleType, stack: number, value: number, labels: Attributes, spanId = 0, threads = ''): void {
        let sums = this.sums.get(type + threads);
        if (!sums) {
            const track = threads ? this.otherThreads(threads) : this.track();
            this.sums.set(type + threads, sums = { type, track, stacks: [], values: [], attributes: [], spanIds: [] });
            this.other++;
        }
        sums.stacks.push(stack);
        sums.values.push(value);
        sums.attributes.push(this.attributes(labels));
        sums.spanIds.push(spanId);
    }

    addSpan(span: SpanRecord, wallMs: number, asynchronous: boolean, attributes: Attributes): void {
        this.spans++;
        const lane = asynchronous ? this.asynchronousLane ||= this.lane('async', ASYNCHRONOUS) : 0;
        this.body.nested(230, this.at(span.startMs).number(2, ns(wallMs)).number(3, this.string(span.name))
            .number(4, this.track()).reference(5, lane)
            .number(6, span.id).reference(7, span.parentId).number(8, span.depth)
            .number(11, ns(wallMs - span.childrenMs)).reference(16, this.attributes(attributes)));
    }

    addRenderFrame(timeMs: number, durationMs: number, budgetMs: number, gapMs: number | undefined,
                   causes: Attributes, attributes: Attributes): void {
        this.addOther(231, this.at(timeMs).number(2, ns(durationMs)).number(3, this.track()).reference(7, ns(budgetMs))
            .number(8, gapMs && ns(gapMs)).reference(13, this.attributes(causes))
            .reference(15, this.attributes(attributes)));
    }

    addPause(timeMs: number, durationMs: number, name: string, attributes: Attributes): void {
        this.addOther(232, this.at(timeMs).number(2, ns(durationMs)).number(3, this.track())
            .number(4, this.string(name)).reference(5, this.attributes(attributes)));
    }

    addBlindSpot(timeMs: number, durationMs: number): void {
        this.addOther(236, this.at(timeMs).number(2, ns(durationMs)));
    }

    addPoint(timeMs: number, kind: PointKind, name: string, value: number, attributes: Attributes): void {
        const point = this.at(timeMs).number(2, kind).number(3, this.string(name)).number(4, this.track())
            .number(5, kind === PointKind.Counter ? zigzag(value) : undefined)
            .reference(10, this.attributes(attributes));
        this.addOther(234, kind === PointKind.Gauge ? point.double(6, value) : point);
    }

    /** The chain is the exception, and then its causes. */
    addCrash(timeMs: number, chain: Thrown[], handled: boolean, attributes: Attributes): void {
        const crash = this.at(timeMs).number(2, parseInt(randomHex(13), 16)).number(10, Number(handled))
            .reference(11, this.attributes(attributes));
        chain.forEach(({ name, message, places, cut }, index) => {
            const stack = places.reduce((parent, place) => this.stack(
                parent, this.codeFrame({ ...place, line: 0, column: 0 }, place.line, place.column)),
            cut ? this.cutStack() : 0);
            if (index === 0) {
                crash.number(3, this.string(name)).reference(4, this.string(message));
            }
            const track = index === 0 ? this.track() : this.lane(`${name}: ${message}`);
            crash.nested(index === 0 ? 7 : 8, new Writer().number(1, track).reference(2, stack));
        });
        this.addOther(235, crash);
    }

    private column(type: SampleType, values: number[]): Writer {
        return new Writer().number(1, this.sampleType(type)).packed(2, values.map(zigzag));
    }

    private writeSamples(): void {
        const { times, stacks, wallNs, cpuNs, attributes, spanIds } = this.samples;
        const group = new Writer().number(1, this.track()).packed(2, stacks).number(5, TIME_UNIT_NS)
            .packed(4, times.map((time, index) => zigzag(time - (times[index - 1] ?? 0))));
        for (const [type, values] of [['samples', stacks.map(() => 1)], ['wall', wallNs], ['cpu', cpuNs]] as const) {
            group.nested(3, this.column(type, values));
        }
        this.body.nested(222, new Writer().text(1, 'wall').text(2, 'nanoseconds').number(3, 1e9 / this.rate))
            .nested(223, group.packed(6, attributes).packed(7, spanIds));
    }

    /** Ends the batch. The overhead is undefined where it cannot be measured. */
    encode(settings: Settings, library: string, dropped: Counts, overheadNs: number | undefined): Uint8Array {
        // A query hears of dropped samples only from the batches that offer its type.
        if (this.samples.stacks.length || dropped[0]) {
            this.writeSamples();
        }
        for (const { type, track, stacks, values, attributes, spanIds } of this.sums.values()) {
            this.body.nested(223, new Writer().number(1, track).packed(2, stacks).nested(3, this.column(type, values))
                .packed(6, attributes).packed(7, spanIds));
        }
        return identity(settings).number(205, this.startUnixMs * 1e6).number(206, ns(performance.now() - this.startMs))
            .number(207, this.attributes([['library', library]]))
            .nested(208, new Writer().number(1, dropped[0]).number(2, dropped[1]).number(3, dropped[2])
                .number(4, overheadNs))
            .append(this.body.bytes())
            .nested(214, new Writer().packed(1, this.parentDistances).packed(2, this.stackCodeFrames))
            .bytes().slice();
    }
}

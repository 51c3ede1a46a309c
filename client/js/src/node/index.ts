// Continuous profiling for Node, sent to a Stackwell collector.
//
// The library never prints, keeps a program alive, or waits without a deadline. It counts what it has to drop.

import { mkdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { parse, resolve } from 'node:path';
import { constants, PerformanceObserver, type PerformanceEntry } from 'node:perf_hooks';
import { isMainThread, threadId } from 'node:worker_threads';

import type { Attributes } from '../core/batch.js';
import { OptionReader, quantity, text, url, type CommonOptions } from '../core/options.js';
import { Recorder, VERSION } from '../core/recorder.js';
import { begin, end } from '../core/session.js';
import { AsyncContext } from './context.js';
import { cpuNs } from './cpu.js';
import { V8Sampler } from './sampler.js';
import { ThreadUploader } from './thread_uploader.js';
import { proxyFromEnvironment } from './transport.js';

export * from '../core/api.js';

export interface Options extends CommonOptions {
    /** Samples a second, from 1 to 1000. The default is 25. */
    rate?: number;
    /** The highest rate that an order may set. */
    maxRate?: number;
    /** A proxy's URL, or 'none'. */
    proxy?: string;
    /** The certificates that vouch for an https server. */
    caFile?: string;
    /** Where batches wait for the collector, also across restarts. */
    spoolDir?: string;
    /** Its cap: bytes, or text such as '32MiB'. */
    spoolSize?: number | string;
}

const LIBRARY = `node/${VERSION}`;
/** For each sample V8 wakes one thread and signals another, which can take 0.25 ms in a virtual machine. */
const DEFAULT_RATE = 25;
const EXIT_TIMEOUT_MS = 2000;
const BATCH_BYTES_MAX = 2 ** 20;

const COLLECTIONS = new Map<number | undefined, Attributes>([
    [constants.NODE_PERFORMANCE_GC_MINOR, [['kind', 'minor']]],
    [constants.NODE_PERFORMANCE_GC_MAJOR, [['kind', 'major']]],
    [constants.NODE_PERFORMANCE_GC_INCREMENTAL, [['kind', 'incremental']]],
    [constants.NODE_PERFORMANCE_GC_WEAKCB, [['kind', 'weak callbacks']]],
]);

const rate = quantity({ '': 1 }, 1, 1000, 'a whole number from 1 to 1000');
const size = quantity({ '': 1, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 }, 2 ** 16, 2 ** 32,
                      'from 64KiB to 4GiB, as a whole number of bytes, KiB, MiB or GiB');

function usablePath<T>(use: (path: string) => T): (value: unknown) => T {
    return value => {
        const path = resolve(text(value));
        try {
            return use(path);
        } catch (error) {
            throw new Error(`cannot be used: ${(error as Error).message}`);
        }
    };
}

function programName(): string {
    const { dir, name } = parse(process.argv[1] ?? '');
    return process.env.npm_package_name || (name === 'index' ? parse(dir).base : name) || 'node';
}

function readOptions(options: Options) {
    const reader = new OptionReader(options, process.env);
    const proxy = reader.read('proxy', value => (value === 'none' ? '' : url(value)), undefined);
    const ca = reader.read('caFile', usablePath(path => readFileSync(path, 'latin1')), undefined);
    const spoolDir = reader.read(
        'spoolDir', usablePath(path => (mkdirSync(path, { recursive: true, mode: 0o700 }), path)), '');
    const spoolSize = reader.read('spoolSize', size, 32 * 2 ** 20);
    const settings = reader.settings({ service: programName(), instance: `${hostname()}:${process.pid}`,
                                       rate: reader.read('rate', rate, DEFAULT_RATE),
                                       maxRate: reader.read('maxRate', rate, 1000) });
    const { server, token } = settings;
    const chosen = proxy ?? proxyFromEnvironment(server, process.env);
    const destination = { server, token, ca, library: LIBRARY,
                          proxy: !chosen || chosen.includes('://') ? chosen : `http://${chosen}` };
    return { settings, worker: { destination, spoolDir, spoolSize } };
}

function later(work: () => void, delayMs: number): () => void {
    const timer = setTimeout(work, delayMs).unref();
    return () => clearTimeout(timer);
}

function createRecorder(options: Options): Recorder {
    const { settings, worker } = readOptions(options);
    const context = new AsyncContext();
    const sampler = new V8Sampler(context);
    const uploader = new ThreadUploader(worker);

    const addCollections = (entries: PerformanceEntry[]): void => entries.forEach(entry => {
        const attributes = COLLECTIONS.get((entry as { detail?: { kind?: number } }).detail?.kind) ?? [];
        recorder.record(batch => batch.addPause(entry.startTime, entry.duration, 'gc', attributes));
    });
    // Node 18 has takeRecords, but its type declarations do not.
    const collections = new PerformanceObserver(list => addCollections(list.getEntries())) as
        PerformanceObserver & { takeRecords(): PerformanceEntry[] };
    // A monitor, unlike a handler, leaves Node to die as it would have. `exit` follows, and sends the report.
    const onException = (error: unknown): void => recorder.reportException(
        error, false, !process.listenerCount('uncaughtException') && !process.hasUncaughtExceptionCaptureCallback());
    const onExit = (): void => recorder.guard(() => {
        end();
        uploader.stopBlocking(EXIT_TIMEOUT_MS);
    });

    const recorder: Recorder = new Recorder(settings, {
        library: LIBRARY, runtime: `node ${process.versions.node}`, batchBytesMax: BATCH_BYTES_MAX,
        thread: { name: isMainThread ? 'main' : `worker ${threadId}`, main: isMainThread, processId: process.pid,
                  threadId: isMainThread ? process.pid : threadId },
        uploader, context, sampler, cpuNs, later,
        drain: () => addCollections(collections.takeRecords()),
        detach: () => {
            process.off('uncaughtExceptionMonitor', onException).off('exit', onExit);
            collections.disconnect();
            context.close();
            sampler.close();
        },
    });
    context.onCrowded = () => void later(() => recorder.recording && recorder.cut(), 0);
    collections.observe({ entryTypes: ['gc'] });
    process.on('exit', onExit);
    if (settings.exceptions) {
        process.on('uncaughtExceptionMonitor', onException);
    }
    return recorder;
}

/**
 * Starts recording this thread, without waiting for the collector, until stop() or the program's end.
 *
 * An option that is not given comes from the environment: spoolDir from STACKWELL_SPOOL_DIR, and so on. Returns false
 * if an option is invalid, and status().problem then names it; or if this thread already has a profiler.
 */
export function start(options: Options = {}): boolean {
    return begin(() => createRecorder(options));
}

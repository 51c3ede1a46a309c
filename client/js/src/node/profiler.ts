// Puts together the profiler of one thread of Node.

import { Session } from 'node:inspector';
import { constants, PerformanceObserver, type PerformanceEntry } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import { isMainThread, threadId } from 'node:worker_threads';

import { PointKind, type Attributes, type Batch } from '../core/batch.js';
import { Recorder } from '../core/recorder.js';
import { NO_SCOPE } from '../core/scope.js';
import { end } from '../core/session.js';
import { AsyncContext } from './context.js';
import { cpuNs } from './cpu.js';
import { CpuAccount } from './cpu_account.js';
import { HeapSampler } from './heap.js';
import { acceptInterrupts } from './interrupt.js';
import { Requests } from './middleware/requests.js';
import { LIBRARY, readOptions, type Options } from './options.js';
import { roleLabels } from './role.js';
import { V8Sampler } from './sampler.js';
import { EXIT_TIMEOUT_MS, followSignalListeners, restoreTerminal } from './signal.js';
import { ThreadUploader } from './thread_uploader.js';

const BATCH_BYTES_MAX = 2 ** 20;

const COLLECTIONS = new Map<number | undefined, Attributes>([
    [constants.NODE_PERFORMANCE_GC_MINOR, [['kind', 'minor']]],
    [constants.NODE_PERFORMANCE_GC_MAJOR, [['kind', 'major']]],
    [constants.NODE_PERFORMANCE_GC_INCREMENTAL, [['kind', 'incremental']]],
    [constants.NODE_PERFORMANCE_GC_WEAKCB, [['kind', 'weak callbacks']]],
]);

/** What the middleware records into, while a profiler runs. */
export const serving: { requests?: Requests } = {};

function later(work: () => void, delayMs: number): () => void {
    const timer = setTimeout(work, delayMs).unref();
    return () => clearTimeout(timer);
}

function addGauges(batch: Batch): void {
    const [nowMs, role] = [performance.now(), roleLabels()];
    batch.addPoint(nowMs, PointKind.Gauge, 'heap_bytes', getHeapStatistics().used_heap_size, role);
    if (isMainThread) {
        batch.addPoint(nowMs, PointKind.Gauge, 'resident_bytes', process.memoryUsage.rss(), role);
    }
}

export function createRecorder(options: Options): Recorder {
    const { settings, heap, worker } = readOptions(options);
    const session = new Session();
    session.connect();
    const context = new AsyncContext();
    const account = new CpuAccount();
    const uploader = account.startOwnThread(() => new ThreadUploader(worker));
    uploader.maySend = copy => account.report(copy);
    account.onOrphan = orphan => uploader.tell({ orphan });
    const sampler = new V8Sampler(session, context, account);
    const heapSampler = heap.mode && new HeapSampler(session, heap.mode, heap.period);

    const addCollections = (entries: PerformanceEntry[]): void => entries.forEach(entry => {
        const attributes = COLLECTIONS.get((entry as { detail?: { kind?: number } }).detail?.kind) ?? [];
        recorder.record(batch => batch.addPause(entry.startTime, entry.duration, 'gc', attributes));
    });
    // Node 18 has takeRecords, but its type declarations do not.
    const collections = new PerformanceObserver(list => addCollections(list.getEntries())) as
        PerformanceObserver & { takeRecords(): PerformanceEntry[] };
    // A monitor, unlike a handler, leaves Node to die as it would have. `exit` follows, and sends the report.
    const onException = (error: unknown, origin: string): void => recorder.reportException(
        error, false, !process.listenerCount('uncaughtException') && !process.hasUncaughtExceptionCaptureCallback(),
        requests.takeFailed()
            ?? (context.current() === NO_SCOPE ? context.ofException(origin === 'unhandledRejection') : undefined));
    const onExit = (): void => recorder.guard(() => {
        account.expectExit(() => uploader.waitUntilStarted(EXIT_TIMEOUT_MS));
        end();
        uploader.stopBlocking(EXIT_TIMEOUT_MS);
    });

    const recorder: Recorder = new Recorder(settings, {
        library: LIBRARY, runtime: `node ${process.versions.node}`, batchBytesMax: BATCH_BYTES_MAX,
        thread: { name: isMainThread ? 'main' : `worker ${threadId}`, main: isMainThread, processId: process.pid,
                  threadId: isMainThread ? process.pid : threadId },
        uploader, context, sampler, cpuNs, later,
        expectCut: dueInMs => uploader.tell({ dueInMs }),
        drain: last => {
            addCollections(collections.takeRecords());
            requests.drain();
            account.sendOrphans();
            recorder.recordAlways(addGauges);
            recorder.recordAlways(batch => heapSampler?.collect(batch, last));
        },
        detach: () => {
            serving.requests = undefined;
            process.off('uncaughtExceptionMonitor', onException).off('exit', onExit);
            refuseInterrupts();
            leaveSignalListeners();
            collections.disconnect();
            context.close();
            account.close();
            heapSampler?.close();
            session.disconnect();
        },
    });
    const requests = serving.requests = new Requests(recorder, context, settings.exceptions);
    const leaveSignalListeners = followSignalListeners(uploader, onExit);
    const refuseInterrupts = acceptInterrupts(reason => {
        if (reason === 'overdue') {
            recorder.cutOverdue();
        } else if (!recorder.busy) {
            recorder.guard(restoreTerminal);
            onExit();
        }
    });
    context.log.onCrowded = () => void later(() => recorder.recording && recorder.cut(), 0);
    collections.observe({ entryTypes: ['gc'] });
    process.on('exit', onExit);
    if (settings.exceptions) {
        process.on('uncaughtExceptionMonitor', onException);
    }
    return recorder;
}

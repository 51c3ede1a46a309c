// Puts together the profiler of one thread of Node.

import { executionAsyncResource } from 'node:async_hooks';
import { Session } from 'node:inspector';
import { getHeapStatistics } from 'node:v8';
import { isMainThread, threadId } from 'node:worker_threads';

import { PointKind, type Batch } from '../core/batch.js';
import { Recorder } from '../core/recorder.js';
import { NO_SCOPE } from '../core/scope.js';
import { end } from '../core/session.js';
import { Collections } from './collections.js';
import { AsyncContext } from './context.js';
import { cpuNs } from './cpu.js';
import { CpuAccount } from './cpu_account.js';
import { readDebugComment } from './debug_comment.js';
import { HeapSampler } from './heap.js';
import { acceptInterrupts } from './interrupt.js';
import { Requests } from './middleware/requests.js';
import { LIBRARY, readOptions, type Options } from './options.js';
import { roleLabels } from './role.js';
import { V8Sampler } from './sampler.js';
import { EXIT_TIMEOUT_MS, followSignalListeners, restoreTerminal } from './signal.js';
import { ThreadUploader } from './thread_uploader.js';

const BATCH_BYTES_MAX = 2 ** 20;

/** What the middleware records into, while a profiler runs. */
export const serving: { requests?: Requests } = {};

/**
 * One of Node's tick objects. A full collection that finds none drops their shape, and every process.nextTick costs
 * five times as much from then on. The library causes such collections in programs that would have had none.
 */
const kept: { tick?: object } = {};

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
    process.nextTick(() => kept.tick ??= executionAsyncResource());
    const session = new Session();
    session.connect();
    const context = new AsyncContext();
    const account = new CpuAccount();
    const uploader = account.startOwnThread(() => new ThreadUploader(worker));
    uploader.maySend = copy => account.report(copy);
    account.onOrphan = orphan => uploader.tell({ orphan });
    const sampler = new V8Sampler(session, context, account);
    const heapSampler = heap.mode && new HeapSampler(session, heap.mode, heap.period);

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
        uploader, context, sampler, cpuNs, later, readDebugComment,
        expectCut: dueInMs => uploader.tell({ dueInMs }),
        drain: last => {
            collections.drain();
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
            collections.close();
            context.close();
            account.close();
            heapSampler?.close();
            session.disconnect();
        },
    });
    const requests = serving.requests = new Requests(recorder, context, settings.exceptions);
    const collections = new Collections(recorder);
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
    process.on('exit', onExit);
    if (settings.exceptions) {
        process.on('uncaughtExceptionMonitor', onException);
    }
    return recorder;
}

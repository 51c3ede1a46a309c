// The upload thread: compresses, sends and spools what thread_uploader.ts hands it. It also acts for the profiled
// thread when that cannot: in a hang, and at a SIGTERM.

import { parentPort, workerData } from 'node:worker_threads';
import { constants, gzipSync } from 'node:zlib';

import { Uploader, type Upload } from '../core/uploader.js';
import { cpuNs, sharedClockMs } from './cpu.js';
import { interrupt } from './interrupt.js';
import { SignalWatch } from './signal.js';
import { FolderSpool } from './spool.js';
import { Cell, type FromWorker, type ToWorker, type WorkerData, type WorkerSettings } from './thread_uploader.js';
import { httpTransport } from './transport.js';

/** A batch that is this late is cut by an interrupt. */
const OVERDUE_MS = 1000;
/** A larger batch is mostly spans, whose times a longer search hardly shortens. */
const QUICK_BYTES_MIN = 2 ** 16;

const { threadId, shared, ...settings } = workerData as WorkerData;
const uploader = createUploader(settings);
/** By their settings, which may differ from this thread's. The replies hold no orders for it. */
const orphanUploaders = new Map<string, Uploader>();
const signalWatch = new SignalWatch(shared, timeoutMs => finish('stop', timeoutMs));
let overdue: NodeJS.Timeout | undefined;
let latestSerial = 0;

function createUploader({ destination, spoolDir, spoolSize }: WorkerSettings): Uploader {
    return new Uploader(httpTransport(destination), spoolDir ? new FolderSpool(spoolDir, spoolSize) : undefined);
}

function compressed(upload: Upload): Upload {
    const level = upload.body.length > QUICK_BYTES_MIN ? constants.Z_BEST_SPEED : constants.Z_DEFAULT_COMPRESSION;
    // A copy, because a small result would keep all of zlib's buffer alive.
    return { ...upload, body: new Uint8Array(gzipSync(upload.body, { level })) };
}

async function finish(call: 'flush' | 'stop', timeoutMs: number): Promise<boolean> {
    const delivered = await Promise.all([uploader, ...orphanUploaders.values()].map(each => each[call](timeoutMs)));
    return delivered.every(Boolean);
}

function tell(news: Omit<FromWorker, 'totals'> = {}): void {
    const totals = { ...uploader.totals, cpuNs: process.platform === 'linux' ? cpuNs() : undefined };
    parentPort?.postMessage({ ...news, totals } satisfies FromWorker);
}

uploader.onChange = () => {
    Atomics.store(shared, Cell.Settled, (uploader.oldestHeld()?.serial ?? latestSerial + 1) - 1);
    tell();
};
uploader.onReply = text => tell({ reply: { text, atMs: sharedClockMs() } });

parentPort?.on('message', ({ dueInMs, watchSignal, clientHeader, upload, orphan, wait }: ToWorker) => {
    if (dueInMs !== undefined) {
        clearTimeout(overdue);
        overdue = setTimeout(() => interrupt(threadId, 'overdue'), dueInMs + OVERDUE_MS);
    }
    if (watchSignal !== undefined) {
        signalWatch.set(watchSignal);
    }
    if (clientHeader) {
        uploader.setClientHeader(clientHeader);
    }
    if (upload) {
        latestSerial = upload.serial;
        uploader.enqueue(compressed(upload));
    }
    if (orphan) {
        const key = JSON.stringify(orphan.settings);
        const adopter = orphanUploaders.get(key) ?? createUploader(orphan.settings);
        orphanUploaders.set(key, adopter);
        adopter.enqueue(compressed(orphan.upload));
    }
    if (wait?.call === 'stop') {
        clearTimeout(overdue);
        if (signalWatch.stop()) {
            return;
        }
    }
    if (wait) {
        void finish(wait.call, Math.max(0, wait.deadlineMs - sharedClockMs())).then(delivered => {
            tell({ answer: { number: wait.number, delivered } });
            Atomics.store(wait.done, 0, 1);
            Atomics.notify(wait.done, 0);
        });
    }
});

Atomics.store(shared, Cell.Started, 1);
Atomics.notify(shared, Cell.Started);

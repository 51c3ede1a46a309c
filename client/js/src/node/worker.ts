// The upload thread: compresses, sends and spools what thread_uploader.ts hands it. It also acts for the profiled
// thread when that cannot: in a hang, and at a SIGTERM.

import { parentPort, workerData } from 'node:worker_threads';
import { gzipSync } from 'node:zlib';

import { Uploader } from '../core/uploader.js';
import { cpuNs, sharedClockMs } from './cpu.js';
import { interrupt } from './interrupt.js';
import { SignalWatch } from './signal.js';
import { FolderSpool } from './spool.js';
import { Cell, type FromWorker, type ToWorker, type WorkerData } from './thread_uploader.js';
import { httpTransport } from './transport.js';

/** A batch that is this late is cut by an interrupt. */
const OVERDUE_MS = 1000;

const { destination, spoolDir, spoolSize, threadId, shared } = workerData as WorkerData;
const uploader = new Uploader(httpTransport(destination), spoolDir ? new FolderSpool(spoolDir, spoolSize) : undefined);
const signalWatch = new SignalWatch(shared, timeoutMs => uploader.stop(timeoutMs));
let overdue: NodeJS.Timeout | undefined;

function tell(news: Omit<FromWorker, 'totals'> = {}): void {
    const totals = { ...uploader.totals, cpuNs: process.platform === 'linux' ? cpuNs() : undefined };
    parentPort?.postMessage({ ...news, totals } satisfies FromWorker);
}

uploader.onChange = tell;
uploader.onReply = text => tell({ reply: { text, atMs: sharedClockMs() } });

parentPort?.on('message', ({ dueInMs, watchSignal, clientHeader, upload, wait }: ToWorker) => {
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
        // A copy, because a small result would keep all of zlib's buffer alive.
        uploader.enqueue({ ...upload, body: new Uint8Array(gzipSync(upload.body)) });
    }
    if (wait?.call === 'stop') {
        clearTimeout(overdue);
        if (signalWatch.stop()) {
            return;
        }
    }
    if (wait) {
        void uploader[wait.call](Math.max(0, wait.deadlineMs - sharedClockMs())).then(delivered => {
            tell({ answer: { number: wait.number, delivered } });
            Atomics.store(wait.done, 0, 1);
            Atomics.notify(wait.done, 0);
        });
    }
});

Atomics.store(shared, Cell.Started, 1);
Atomics.notify(shared, Cell.Started);

// The upload thread: compresses, sends and spools what thread_uploader.ts hands it.

import { parentPort, workerData } from 'node:worker_threads';
import { gzipSync } from 'node:zlib';

import { Uploader } from '../core/uploader.js';
import { cpuNs, sharedClockMs } from './cpu.js';
import { FolderSpool } from './spool.js';
import type { FromWorker, ToWorker, WorkerSettings } from './thread_uploader.js';
import { httpTransport } from './transport.js';

const { destination, spoolDir, spoolSize } = workerData as WorkerSettings;
const uploader = new Uploader(httpTransport(destination), spoolDir ? new FolderSpool(spoolDir, spoolSize) : undefined);

function tell(news: Omit<FromWorker, 'totals'> = {}): void {
    const totals = { ...uploader.totals, cpuNs: process.platform === 'linux' ? cpuNs() : undefined };
    parentPort?.postMessage({ ...news, totals } satisfies FromWorker);
}

uploader.onChange = tell;
uploader.onReply = text => tell({ reply: { text, atMs: sharedClockMs() } });

parentPort?.on('message', ({ clientHeader, upload, wait }: ToWorker) => {
    if (clientHeader) {
        uploader.setClientHeader(clientHeader);
    }
    if (upload) {
        // A copy, because a small result would keep all of zlib's buffer alive.
        uploader.enqueue({ ...upload, body: new Uint8Array(gzipSync(upload.body)) });
    }
    if (wait) {
        void uploader[wait.call](Math.max(0, wait.deadlineMs - sharedClockMs())).then(delivered => {
            tell({ answer: { number: wait.number, delivered } });
            Atomics.store(wait.done, 0, 1);
            Atomics.notify(wait.done, 0);
        });
    }
});

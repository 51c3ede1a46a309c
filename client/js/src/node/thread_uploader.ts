// Hands batches to the upload thread.
//
// A thread, because a socket that is connecting keeps its event loop alive, and because at `exit` this thread can no
// longer run callbacks, but can still wait for another.

import { join } from 'node:path';
import { threadId, Worker } from 'node:worker_threads';

import { NO_TOTALS, type UploadQueue, type Upload, type Totals } from '../core/uploader.js';
import { sharedClockMs } from './cpu.js';
import type { Copy } from './orphans.js';
import type { Destination } from './transport.js';

/** For the upload thread to answer after a deadline, having written to the spool. */
const GRACE_MS = 500;

export interface WorkerSettings {
    destination: Destination;
    spoolDir: string;
    spoolSize: number;
}

export interface WorkerData extends WorkerSettings {
    /** Of the thread that is profiled. */
    threadId: number;
    /** Cells that both threads see. */
    shared: Int32Array;
}

export enum Cell {
    /** 1 once the upload thread runs. */
    Started,
    /** How often the program has added a listener for SIGTERM. */
    SignalListeners,
    /** The serial up to which all batches are delivered, spooled or given up. */
    Settled,
    Count,
}

export interface ToWorker {
    dueInMs?: number;
    /** Cell.SignalListeners as it was when the program had no listener, or false while it has one. */
    watchSignal?: number | false;
    clientHeader?: string;
    upload?: Required<Upload>;
    /** A batch of a worker that is gone. */
    orphan?: Copy;
    wait?: { call: 'flush' | 'stop'; deadlineMs: number; number: number; done: Int32Array };
}

export interface FromWorker {
    totals: Totals;
    reply?: { text: string; atMs: number };
    answer?: { number: number; delivered: boolean };
}

export class ThreadUploader implements UploadQueue {
    totals = NO_TOTALS;
    onReply: UploadQueue['onReply'] = () => {};
    /** Sees each batch before the upload thread does. */
    maySend: (copy: Copy) => boolean = () => true;
    readonly shared = new Int32Array(new SharedArrayBuffer(4 * Cell.Count));
    private worker?: Worker;
    private clientHeader = '';
    private numbered = 0;
    private serial = 0;
    private readonly waiting = new Map<number, (delivered: boolean) => void>();

    constructor(private readonly settings: WorkerSettings) {
        // Without the application's flags and preloaded modules, which might well start another profiler.
        const env = { ...process.env, NODE_OPTIONS: '' };
        const workerData: WorkerData = { ...settings, threadId, shared: this.shared };
        // For signal.ts. These hold in that thread alone.
        const execArgv = ['--expose-internals', '--no-warnings'];
        this.worker = new Worker(join(__dirname, 'worker.js'), { workerData, execArgv, env })
            .on('message', ({ totals, reply, answer }: FromWorker) => {
                this.totals = totals;
                if (reply) {
                    this.onReply(reply.text, sharedClockMs() - reply.atMs);
                }
                if (answer) {
                    this.waiting.get(answer.number)?.(answer.delivered);
                }
            })
            .on('error', error => {
                this.totals = { ...this.totals, problem: `the upload thread ended: ${error.message}` };
            })
            .on('exit', () => {
                this.worker = undefined;
                this.waiting.forEach(answer => answer(false));
            });
        this.worker.unref();
    }

    tell(message: ToWorker): void {
        this.worker?.postMessage(message);
    }

    setClientHeader(clientHeader: string): void {
        if (clientHeader !== this.clientHeader) {
            this.tell({ clientHeader: this.clientHeader = clientHeader });
        }
    }

    enqueue(upload: Upload): void {
        const { settings, shared } = this;
        const serial = ++this.serial;
        if (this.maySend({ upload, serial, settings, shared })) {
            this.tell({ upload: { ...upload, serial } });
        }
    }

    private ask(call: 'flush' | 'stop', timeoutMs: number): Int32Array {
        const done = new Int32Array(new SharedArrayBuffer(4));
        this.tell({ wait: { call, deadlineMs: sharedClockMs() + timeoutMs, number: ++this.numbered, done } });
        return done;
    }

    private answer(call: 'flush' | 'stop', timeoutMs: number): Promise<boolean> {
        this.ask(call, timeoutMs);
        const number = this.numbered;
        return new Promise(resolve => {
            const end = (delivered: boolean): void => {
                clearTimeout(deadline);
                this.waiting.delete(number);
                resolve(delivered);
            };
            // This timer also keeps the program alive for the caller who waits.
            const deadline = setTimeout(end, this.worker ? timeoutMs + GRACE_MS : 0, false);
            this.waiting.set(number, end);
        });
    }

    flush(timeoutMs: number): Promise<boolean> {
        return this.answer('flush', timeoutMs);
    }

    async stop(timeoutMs: number): Promise<boolean> {
        // Should the program exit without waiting for this promise, the wait is made then.
        const [deadlineMs, answer] = [sharedClockMs() + timeoutMs, this.answer('stop', timeoutMs)];
        const onExit = (): void => this.stopBlocking(Math.max(0, deadlineMs - sharedClockMs()));
        process.once('exit', onExit);
        const delivered = await answer;
        process.off('exit', onExit);
        void this.worker?.terminate();
        return delivered;
    }

    waitUntilStarted(timeoutMs: number): void {
        if (this.worker) {
            Atomics.wait(this.shared, Cell.Started, 0, timeoutMs);
        }
    }

    stopBlocking(timeoutMs: number): void {
        if (this.worker) {
            Atomics.wait(this.ask('stop', timeoutMs), 0, 0, timeoutMs + GRACE_MS);
        }
    }
}

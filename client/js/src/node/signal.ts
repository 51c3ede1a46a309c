// Sends the last batch when a SIGTERM that the program does not handle ends it.
//
// A listener on the main thread would do harm: it would keep a hanging program alive, and libraries count listeners to
// decide who ends the process. So the upload thread hears the signal, and only while the program has no listener. It
// has the main thread hand over its batch and stand still, uploads, and raises the signal again.

import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { isMainThread } from 'node:worker_threads';

import { interrupt } from './interrupt.js';
import { Cell, type ThreadUploader } from './thread_uploader.js';

export const EXIT_TIMEOUT_MS = 2000;
/** The main thread may be in native code, where no interrupt reaches it. */
const LAST_BATCH_MS_MAX = 500;
const ASK_EVERY_MS = 50;

const { SIGTERM } = constants.signals;

interface SignalHandle {
    onsignal: () => void;
    start(signal: number): number;
    stop(): number;
    close(): void;
}

/** Node has no public way for a worker to hear a signal. Where it withholds this one, the signal is left alone. */
function openHandle(): SignalHandle | undefined {
    try {
        const internals = createRequire(__filename)('internal/test/binding') as
            { internalBinding(name: string): { Signal: new () => SignalHandle } };
        return new (internals.internalBinding('signal_wrap').Signal)();
    } catch {
        return undefined;
    }
}

/** On the upload thread. */
export class SignalWatch {
    private handle?: SignalHandle;
    private onLastBatch?: () => void;

    constructor(private readonly shared: Int32Array,
                private readonly upload: (timeoutMs: number) => Promise<unknown>) {}

    /** See ToWorker.watchSignal. */
    set(listenersAdded: number | false): void {
        this.handle?.stop();
        this.handle?.close();
        this.handle = listenersAdded === false || this.onLastBatch ? undefined : openHandle();
        if (this.handle) {
            this.handle.onsignal = () => {
                if (Atomics.load(this.shared, Cell.SignalListeners) === listenersAdded) {
                    void this.endProcess();
                }
            };
            this.handle.start(SIGTERM);
        }
    }

    /** The last batch is here. True if the process is about to end, so that the main thread must get no answer. */
    stop(): boolean {
        this.set(false);
        this.onLastBatch?.();
        return this.onLastBatch !== undefined;
    }

    private async endProcess(): Promise<void> {
        // From here on, a second signal ends the process at once.
        this.set(false);
        try {
            const asking = setInterval(() => interrupt(0, 'signal'), ASK_EVERY_MS);
            await new Promise<void>(resolve => {
                setTimeout(this.onLastBatch = resolve, LAST_BATCH_MS_MAX);
                interrupt(0, 'signal');
            });
            clearInterval(asking);
            await this.upload(EXIT_TIMEOUT_MS - LAST_BATCH_MS_MAX);
        } finally {
            process.kill(process.pid, 'SIGTERM');
        }
    }
}

/** Node's own handler would have done this. */
export function restoreTerminal(): void {
    if (isatty(0) && process.stdin.isRaw) {
        process.stdin.setRawMode(false);
    }
}

/**
 * On the profiled thread: keeps the watch on for as long as the program has no listener. Returns what undoes it.
 *
 * A program that sends itself the signal, often after removing its listener, expects not to run on. So `finish` is
 * called first, and must end the watch before it returns.
 */
export function followSignalListeners(uploader: ThreadUploader, finish: () => void): () => void {
    // The first process of a container does not die of a signal that it does not handle.
    if (!isMainThread || process.pid === 1 || process.platform === 'win32') {
        return () => {};
    }
    const isUnhandled = (): boolean => !process.listenerCount('SIGTERM');
    const onAdded = (event: string | symbol): void => {
        if (event === 'SIGTERM') {
            Atomics.add(uploader.shared, Cell.SignalListeners, 1);
            uploader.tell({ watchSignal: false });
        }
    };
    const onRemoved = (event: string | symbol): void => {
        if (event === 'SIGTERM' && isUnhandled()) {
            uploader.tell({ watchSignal: Atomics.load(uploader.shared, Cell.SignalListeners) });
        }
    };
    let following = true;
    const { kill } = process as { kill: (pid: number, signal?: string | number) => true };
    const killAfterFinishing: typeof kill = (pid, signal) => {
        if (following && Number(pid) === process.pid && [undefined, 'SIGTERM', SIGTERM].includes(signal)
            && isUnhandled()) {
            restoreTerminal();
            finish();
        }
        return kill.call(process, pid, signal);
    };
    process.kill = killAfterFinishing;
    (process as NodeJS.EventEmitter).on('newListener', onAdded).on('removeListener', onRemoved);
    onRemoved('SIGTERM');
    return () => {
        following = false;
        process.off('newListener', onAdded).off('removeListener', onRemoved);
        if (process.kill === killAfterFinishing) {
            process.kill = kill;
        }
    };
}

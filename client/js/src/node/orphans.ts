// Keeps a worker's batches from ending with it.
//
// Terminating a worker also ends its upload thread, in the middle of whatever that sends. So the main thread has a copy
// of each batch until the upload thread is done with it, and sends the copies that outlive that thread. A batch that
// had arrived after all counts once, by its id.

import type { Upload } from '../core/uploader.js';
import { Cell, type WorkerSettings } from './thread_uploader.js';

export interface Copy {
    upload: Upload;
    /** Counts the worker's batches, from 1. */
    serial: number;
    settings: WorkerSettings;
    /** The cells of the worker's upload thread. */
    shared: Int32Array;
}

export class Orphans {
    private held: { copy: Copy; uploadThreadId: number }[] = [];

    constructor(private readonly send: (copy: Copy) => void) {}

    hold(copy: Copy, uploadThreadId: number): void {
        this.held.push({ copy, uploadThreadId });
        this.sendThoseOf(() => false);
    }

    /** Forgets the copies that are needed no more, and sends the others whose upload thread is gone. */
    sendThoseOf(isGone: (uploadThreadId: number) => boolean): void {
        this.held = this.held.filter(({ copy, uploadThreadId }) => {
            if (copy.serial <= Atomics.load(copy.shared, Cell.Settled)) {
                return false;
            }
            const gone = isGone(uploadThreadId);
            if (gone) {
                this.send(copy);
            }
            return !gone;
        });
    }
}

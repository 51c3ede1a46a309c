// Batches on disk, one to a file, for when the collector is away.
//
// A file's name holds all that is needed to order, count and evict it, so processes can share a folder without a lock:
// if two send the same batch, its id makes it count once. The Python library uses the same names.

import { readdirSync, readFileSync, renameSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { randomHex } from '../core/batch.js';
import { NONE, plus, type Counts } from '../core/counts.js';
import type { Spool, Spooled } from '../core/uploader.js';

const FILES_MAX = 4096;
const ABANDONED_MS = 600_000;

/** Unix microseconds, the writer, bytes, samples, spans and other records. */
const NAME = /^(\d{16})-([0-9a-f]{16})-(\d+)-(\d+)-(\d+)-(\d+)\.recording\.gz(\.part)?$/;

function attempt<T>(work: () => T): T | undefined {
    try {
        return work();
    } catch {
        return undefined;
    }
}

export class FolderSpool implements Spool {
    private readonly writer = randomHex(16);
    private latestUs = 0;

    constructor(private readonly folder: string, private readonly bytesMax: number) {}

    files(): (Spooled & { size: number })[] {
        return (attempt(() => readdirSync(this.folder)) ?? []).sort().flatMap(name => {
            const [found, timeUs, writer, size, samples, spans, other, unfinished] = NAME.exec(name) ?? [];
            if (unfinished && Number(timeUs) / 1000 < Date.now() - ABANDONED_MS) {
                this.remove({ name });
            }
            const counts: Counts = [Number(samples), Number(spans), Number(other)];
            return found && !unfinished ? [{ name, size: Number(size), counts, own: writer === this.writer }] : [];
        });
    }

    write(body: Uint8Array, counts: Counts): Counts {
        if (body.length > this.bytesMax) {
            throw new Error('the batch is larger than spoolSize');
        }
        this.latestUs = Math.max(this.latestUs + 1, Date.now() * 1000);
        const name = `${[String(this.latestUs).padStart(16, '0'), this.writer, body.length, ...counts].join('-')}`;
        const path = join(this.folder, `${name}.recording.gz`);
        try {
            writeFileSync(`${path}.part`, body, { flag: 'wx', mode: 0o600 });
            renameSync(`${path}.part`, path);
        } finally {
            attempt(() => unlinkSync(`${path}.part`));
        }
        let [evicted, size] = [NONE, 0];
        this.files().reverse().forEach((file, index) => {
            size += file.size;
            if ((size > this.bytesMax || index >= FILES_MAX) && this.remove(file)) {
                evicted = plus(evicted, file.counts);
            }
        });
        return evicted;
    }

    read({ name }: Spooled): Uint8Array | undefined {
        return attempt(() => readFileSync(join(this.folder, name)));
    }

    remove({ name }: { name: string }): boolean {
        return attempt(() => (unlinkSync(join(this.folder, name)), true)) ?? false;
    }
}

// Keeps batches until the collector has them, within bounds. Node runs it on a thread of its own.

import { any, NONE, plus, type Counts } from './counts.js';

export const REQUEST_TIMEOUT_MS = 30_000;
const QUEUE_BYTES_MAX = 2 * 2 ** 20;
const BYTES_PER_ENTRY = 400;
const BACK_OFF_FIRST_MS = 500;
const BACK_OFF_MS_MAX = 30_000;
const RETRY_AFTER_MS_MAX = 300_000;
/** Well inside the hour for which the collector recognises a repeated batch. */
const AGE_MS_MAX = 1_800_000;
/** An internal error may be this batch's doing, and it must not hold up the others. */
const INTERNAL_ERRORS_MAX = 3;
const FAILURES_WHILE_STOPPING_MAX = 3;
const BACK_OFF_WHILE_STOPPING_MS = 50;

export interface Upload {
    body: Uint8Array;
    /** Its records: none if it only asks for orders. */
    counts: Counts;
    /** The drops that it reports, which must be reported again if it is lost. */
    reportedDrops: Counts;
    /** For the caller to know it by. */
    serial?: number;
}

export interface Reply {
    /** 0 if there was no answer, and the text then says why. */
    status: number;
    text: string;
    retryAfter?: string | null;
}

/** Never rejects. */
export type Transport = (body: Uint8Array, clientHeader: string | undefined) => Promise<Reply>;

export interface Spooled {
    name: string;
    counts: Counts;
    own: boolean;
}

export interface Spool {
    /** Oldest first. */
    files(): Spooled[];
    /** Returns what was evicted to make room. Throws, having evicted nothing, if it cannot write. */
    write(body: Uint8Array, counts: Counts): Counts;
    read(file: Spooled): Uint8Array | undefined;
    /** False if it was already gone. */
    remove(file: Spooled): boolean;
}

/** Since the start. */
export interface Totals {
    delivered: Counts;
    lost: Counts;
    /** What was lost, and the drops that were reported in it. */
    toReport: Counts;
    failedUploads: number;
    problem: string;
    /** Of the upload thread, where there is one. */
    cpuNs?: number;
}

/** What the recorder needs of an uploader, on its own thread or another. */
export interface UploadQueue {
    readonly totals: Totals;
    /** Hears the replies to this process's batches, and how long ago each came. */
    onReply: (reply: string, ageMs: number) => void;
    setClientHeader(header: string): void;
    enqueue(upload: Upload): void;
    /** Whether all that was queued was delivered in time. Retries go on. */
    flush(timeoutMs: number): Promise<boolean>;
    /** The same, but what is left goes to the spool, or is lost. */
    stop(timeoutMs: number): Promise<boolean>;
}

export const NO_TOTALS: Totals = { delivered: NONE, lost: NONE, toReport: NONE, failedUploads: 0, problem: '' };

interface Entry extends Upload {
    number: number;
    expiryMs: number;
    file?: Spooled;
}

const atStake = (upload: Upload): Counts => plus(upload.counts, upload.reportedDrops);

function retryAfterMs(header: string): number {
    const ms = /^\d+$/.test(header) ? 1000 * Number(header) : Date.parse(header) - Date.now();
    return Math.max(0, Math.min(ms || 0, RETRY_AFTER_MS_MAX));
}

export class Uploader implements UploadQueue {
    readonly totals = { ...NO_TOTALS };
    onReply: UploadQueue['onReply'] = () => {};
    /** Called whenever the totals may have changed. */
    onChange = (): void => {};
    private clientHeader = '';
    private readonly queue: Entry[] = [];
    private queuedBytes = 0;
    private numbered = 0;
    private backlog: Spooled[];
    private sending?: Entry;
    private timer?: ReturnType<typeof setTimeout>;
    private readonly waiters = new Set<() => void>();
    private backOffMs = 0;
    private backOffUntilMs = 0;
    private retryAfterUntilMs = 0;
    private internalErrors = 0;
    private lostBatches = 0;
    private stopDeadlineMs = Infinity;
    private failuresWhileStopping = 0;

    constructor(private readonly transport: Transport, private readonly spool?: Spool) {
        this.backlog = spool?.files() ?? [];
        this.advance();
    }

    setClientHeader(header: string): void {
        this.clientHeader = header;
    }

    enqueue(upload: Upload): void {
        if (!any(atStake(upload)) && (this.queue.length || this.sending)) {
            return;
        }
        this.queue.push({ ...upload, number: ++this.numbered, expiryMs: Date.now() + AGE_MS_MAX });
        this.queuedBytes += upload.body.length + BYTES_PER_ENTRY;
        if (this.backOffMs || this.queuedBytes > QUEUE_BYTES_MAX) {
            this.spill();
        }
        while (this.queuedBytes > QUEUE_BYTES_MAX && this.queue.length > 1) {
            this.lose(this.shift());
        }
        this.advance();
    }

    /** The oldest upload that is only in memory. */
    oldestHeld(): Upload | undefined {
        return this.sending && !this.sending.file ? this.sending : this.queue[0];
    }

    /** For a page that may never run again: sends what waits, all at once. It stays queued, and counts once. */
    sendAllNow(): void {
        if (performance.now() >= this.retryAfterUntilMs) {
            this.queue.forEach(entry => void this.transport(entry.body, this.clientHeader));
        }
    }

    private shift(): Entry {
        const entry = this.queue.shift() as Entry;
        this.queuedBytes -= entry.body.length + BYTES_PER_ENTRY;
        return entry;
    }

    private putBack(entry: Entry): void {
        const { file } = entry;
        if (file) {
            this.backlog = [file, ...this.backlog.filter(other => other.name !== file.name)];
        } else if (any(atStake(entry))) {
            this.queue.unshift(entry);
            this.queuedBytes += entry.body.length + BYTES_PER_ENTRY;
        }
    }

    private lose({ counts, reportedDrops = NONE }: { counts: Counts; reportedDrops?: Counts }): void {
        this.lostBatches++;
        this.totals.lost = plus(this.totals.lost, counts);
        this.totals.toReport = plus(this.totals.toReport, plus(counts, reportedDrops));
    }

    /** Moves the queue to the spool. What cannot be written stays in memory. */
    private spill(): void {
        if (!this.spool || !this.queue.length) {
            return;
        }
        try {
            for (let first; (first = this.queue[0]); this.shift()) {
                const evicted = any(atStake(first)) ? this.spool.write(first.body, atStake(first)) : NONE;
                if (any(evicted)) {
                    this.lose({ counts: evicted });
                }
            }
        } catch (error) {
            this.totals.problem = `cannot write to the spool: ${(error as Error).message}`;
        }
        this.backlog = this.spool.files();
    }

    /** The live process's batches go first, because their replies carry its orders. */
    private takeNext(): Entry | undefined {
        while (this.queue.length) {
            const entry = this.shift();
            if (Date.now() <= entry.expiryMs) {
                return entry;
            }
            this.lose(entry);
        }
        for (let file; (file = this.backlog.shift());) {
            const body = this.spool?.read(file);
            if (body?.length) {
                return { body, counts: file.counts, reportedDrops: NONE, number: 0, expiryMs: Infinity, file };
            }
            if (body && this.spool?.remove(file)) {
                this.lose(file);
            }
        }
        return undefined;
    }

    private hasGivenUp(): boolean {
        return this.failuresWhileStopping >= FAILURES_WHILE_STOPPING_MAX
            || Math.max(performance.now(), this.retryAfterUntilMs) >= this.stopDeadlineMs;
    }

    private advance(): void {
        clearTimeout(this.timer);
        if (!this.sending && (this.queue.length || this.backlog.length) && !this.hasGivenUp()) {
            const waitMs = Math.max(this.backOffUntilMs, this.retryAfterUntilMs) - performance.now();
            if (waitMs > 0) {
                this.timer = setTimeout(() => this.advance(), Math.ceil(waitMs));
            } else if ((this.sending = this.takeNext())) {
                void this.send(this.sending);
            }
        }
        this.onChange();
        this.waiters.forEach(check => check());
    }

    private async send(entry: Entry): Promise<void> {
        const own = entry.file?.own ?? true;
        const reply = await this.transport(entry.body, own ? this.clientHeader : undefined);
        if (this.sending === entry) {
            this.sending = undefined;
            this.settle(entry, reply);
            if (own && reply.status === 200) {
                this.onReply(reply.text, 0);
            }
            this.advance();
        }
    }

    private isWorthRetrying(status: number): boolean {
        return [0, 408, 429, 502, 503, 504].includes(status)
            || (status >= 500 && ++this.internalErrors < INTERNAL_ERRORS_MAX);
    }

    /** The random parts keep a fleet that lost its collector from coming back in step. */
    private planRetry(reply: Reply): void {
        const now = performance.now();
        this.backOffMs = Math.min(2 * this.backOffMs || BACK_OFF_FIRST_MS, BACK_OFF_MS_MAX);
        this.backOffUntilMs = now + this.backOffMs * (1 + Math.random()) / 2;
        this.retryAfterUntilMs = now + retryAfterMs(reply.retryAfter?.trim() ?? '') * (1 + Math.random() / 4);
        if (this.stopDeadlineMs !== Infinity) {
            this.failuresWhileStopping++;
            this.backOffUntilMs = now + BACK_OFF_WHILE_STOPPING_MS;
        }
    }

    private settle(entry: Entry, reply: Reply): void {
        const delivered = reply.status >= 200 && reply.status < 300;
        if (!delivered) {
            const start = reply.status ? `the collector answered ${reply.status}` : 'no answer from the collector:';
            this.totals.failedUploads++;
            this.totals.problem = `${start} ${reply.text.slice(0, 400)}`;
            if (this.isWorthRetrying(reply.status)) {
                this.planRetry(reply);
                this.putBack(entry);
                this.spill();
                return;
            }
        }
        this.backOffMs = this.internalErrors = 0;
        const present = !entry.file || this.spool?.remove(entry.file);
        if (delivered) {
            this.totals.delivered = plus(this.totals.delivered, entry.counts);
        } else if (present) {
            this.lose(entry);
        }
    }

    flush(timeoutMs: number): Promise<boolean> {
        const { numbered, lostBatches, totals: { failedUploads } } = this;
        const isSettled = (): boolean =>
            !this.backlog.length && ((this.sending ?? this.queue[0])?.number ?? Infinity) > numbered;
        return new Promise(resolve => {
            const end = (): void => {
                clearTimeout(deadline);
                this.waiters.delete(check);
                if (!isSettled() && !this.backOffMs && this.totals.failedUploads === failedUploads) {
                    this.totals.problem = 'no answer from the collector in the time allowed';
                }
                resolve(isSettled() && !this.backOffMs && this.lostBatches === lostBatches);
            };
            const check = (): void => void ((isSettled() || this.hasGivenUp()) && end());
            const deadline = setTimeout(end, timeoutMs);
            this.waiters.add(check);
            this.backOffUntilMs = 0;
            this.advance();
        });
    }

    async stop(timeoutMs: number): Promise<boolean> {
        this.stopDeadlineMs = performance.now() + timeoutMs;
        const delivered = await this.flush(timeoutMs);
        if (this.sending) {
            this.putBack(this.sending);
            this.sending = undefined;
        }
        this.spill();
        while (this.queue.length) {
            this.lose(this.shift());
        }
        this.backlog = [];
        this.advance();
        return delivered;
    }
}

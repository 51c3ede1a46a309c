// Makes the CPU time in the batches add up to the process's clock.
//
// Each profiler accounts for its own thread. The main thread's also accounts for all the rest: the process's clock,
// less what the profilers of worker threads claim. A claim is a stretch of that thread's clock. While the worker lives
// it reaches to the present, since the worker will report that. Once the worker is gone it reaches only as far as was
// reported, so a terminated worker's last seconds fall to the main thread. A shortfall is carried to the next batch.
//
// A claim grows in the same message that gives the main thread a copy of the batch (see orphans.ts). So wherever a
// worker is terminated, a stretch is either in a batch that will be sent, or is not claimed.

import { performance } from 'node:perf_hooks';
import { BroadcastChannel, isMainThread, receiveMessageOnPort, type MessagePort } from 'node:worker_threads';

import { randomHex, type Attributes, type Batch } from '../core/batch.js';
import { cpuNs, processCpuNs } from './cpu.js';
import { Orphans, type Copy } from './orphans.js';
import { hasEnded, newestThreadId, runningThreadId, Threads, type ThreadKind } from './threads.js';

export const NOT_SAMPLED = '(not sampled)';
export const PROFILER = '(profiler)';

/** A profiler that starts later than this leaves out what came before, which would all fall into one batch. */
const START_UP_SECONDS_MAX = 60;

interface Claim {
    key: string;
    threadId: number;
    uploadThreadId: number;
    fromNs: number;
    untilNs: number;
    ended: boolean;
}

interface Report {
    claim: Claim;
    copy?: Copy;
}

/** Carries reports to the main thread. */
const REPORTS = 'stackwell.reports';
/** Tells the workers that the main thread accounts for all that they have not yet reported. */
const EXITING = 'stackwell.exiting';

type Part = ThreadKind | 'start-up' | 'other threads';

let startedBefore = false;

const activeMs = (): number => performance.now() - performance.nodeTiming.idleTime;

/** The channel is open only for this, so that one worker is not sent the batches of the others. */
function post(name: string, message: Report | null): void {
    const channel = new BroadcastChannel(name);
    channel.postMessage(message);
    channel.close();
}

export class CpuAccount {
    /** Hears the batches that a worker left behind. */
    onOrphan: (copy: Copy) => void = () => {};
    private readonly channel = new BroadcastChannel(isMainThread ? REPORTS : EXITING);
    private readonly threads = isMainThread ? new Threads() : undefined;
    private counting = true;
    private beforeExit?: () => void;
    /** Whether this worker has heard that the main thread exits. */
    private overtaken = false;
    private own = { cpuMs: 0, activeMs: 0 };
    private ownClockNs = cpuNs();
    private activeClockMs = activeMs();
    private readonly claim: Claim = { key: randomHex(16), threadId: runningThreadId(), uploadThreadId: 0,
                                      fromNs: this.ownClockNs, untilNs: this.ownClockNs, ended: false };

    // The main thread's alone.
    private readonly parts = new Map<Part, number>();
    private readonly claims = new Map<string, Claim>();
    /** From the first review at exit on, what workers report has been counted here. */
    private claimsClosed = false;
    private readonly orphans = new Orphans(copy => this.onOrphan(copy));
    private readonly firstClocksNs: Map<number, number>;
    private clocksNs = new Map<number, number>();
    /** How much of the other threads' CPU time is settled: put into parts, left out, or claimed by ended workers. */
    private settledNs = 0;

    constructor() {
        this.channel.onmessage = event => this.hear((event as { data: Report | null }).data);
        this.channel.unref();
        if (startedBefore || process.uptime() > START_UP_SECONDS_MAX) {
            this.advanceOthers(false);
        } else if (isMainThread) {
            this.parts.set('start-up', this.ownClockNs);
        }
        this.firstClocksNs = this.clocksNs;
        startedBefore = true;
    }

    /** `start` makes one thread, whose time is the profiler's. */
    startOwnThread<T>(start: () => T): T {
        const result = start();
        this.claim.uploadThreadId = newestThreadId();
        this.threads?.setKind(this.claim.uploadThreadId, 'profiler');
        this.announce();
        return result;
    }

    private announce(copy?: Copy): void {
        if (!isMainThread) {
            post(REPORTS, { claim: this.claim, copy });
        }
    }

    /**
     * Claims what takeOwn gave for this batch, and says whether this thread is to send it. If the main thread began to
     * exit meanwhile, that either sends the copy or counts the time itself.
     */
    report(copy: Copy): boolean {
        if (this.overtaken) {
            return true;
        }
        this.announce(copy);
        this.hearAll();
        return !this.overtaken;
    }

    private hear(report: Report | null): void {
        if (!report) {
            this.overtaken = true;
        } else if (this.threads && !this.claimsClosed) {
            const { claim, copy } = report;
            this.claims.set(claim.key, claim);
            this.threads.setKind(claim.threadId, 'worker threads');
            this.threads.setKind(claim.uploadThreadId, 'profiler');
            if (copy) {
                this.orphans.hold(copy, claim.uploadThreadId);
            }
        }
    }

    private hearAll(): void {
        for (let next; (next = receiveMessageOnPort(this.channel as unknown as MessagePort));) {
            this.hear(next.message as Report | null);
        }
    }

    private advanceOwn(): void {
        const [clockNs, activeClockMs] = [cpuNs(), activeMs()];
        if (this.counting) {
            this.own.cpuMs += (clockNs - this.ownClockNs) / 1e6;
            this.own.activeMs += activeClockMs - this.activeClockMs;
        }
        [this.ownClockNs, this.activeClockMs] = [clockNs, activeClockMs];
    }

    /** The sum of the claims that are still open, and their threads. The others are settled. */
    private reviewClaims(clocksNs: Map<number, number>): { claimedNs: number; claimed: Set<number> } {
        const gone = new Set([...this.claims].flatMap(([key, { threadId }]) => (clocksNs.has(threadId) ? [] : key)));
        // A worker may have reported once more between the last look and its end.
        this.hearAll();
        this.claimsClosed ||= this.beforeExit !== undefined;
        const review = { claimedNs: 0, claimed: new Set<number>() };
        for (const { key, threadId, fromNs, untilNs, ended } of this.claims.values()) {
            const startNs = Math.max(fromNs, this.firstClocksNs.get(threadId) ?? 0);
            const clockNs = clocksNs.get(threadId) ?? 0;
            if (ended || gone.has(key) || this.beforeExit) {
                this.settledNs += Math.max(0, untilNs - startNs);
                this.claims.delete(key);
            } else {
                review.claimedNs += Math.max(0, Math.max(clockNs, untilNs) - startNs);
                review.claimed.add(threadId);
            }
        }
        return review;
    }

    private advanceOthers(counting: boolean): void {
        this.hearAll();
        const clocksNs = this.threads?.clocksNs();
        if (!this.threads || !clocksNs) {
            return;
        }
        const { claimedNs, claimed } = this.reviewClaims(clocksNs);
        let restNs = -cpuNs() + processCpuNs() - claimedNs - this.settledNs;
        const settle = (part: Part, usedNs: number): void => {
            const ns = Math.min(usedNs, restNs);
            if (ns > 0) {
                restNs -= ns;
                this.settledNs += ns;
                this.parts.set(part, (this.parts.get(part) ?? 0) + (counting ? ns : 0));
            }
        };
        for (const [id, clockNs] of clocksNs) {
            if (!claimed.has(id)) {
                settle(this.threads.kindOf(id), clockNs - (this.clocksNs.get(id) ?? 0));
            }
        }
        settle('other threads', restNs);
        this.clocksNs = clocksNs;
    }

    /** What is used while this is off belongs to no batch. */
    setCounting(counting: boolean): void {
        if (counting !== this.counting) {
            this.advanceOwn();
            this.beforeExit?.();
            this.advanceOthers(this.counting);
            this.counting = counting;
        }
    }

    /** The next batch is the last. `settleDown` waits for work of the library's that should still count. */
    expectExit(settleDown: () => void): void {
        this.beforeExit = settleDown;
        if (isMainThread) {
            post(EXITING, null);
        }
    }

    /** This thread's CPU time since the last call, and the time for which its event loop was not waiting. */
    takeOwn(): { cpuMs: number; activeMs: number } {
        this.hearAll();
        this.advanceOwn();
        this.claim.untilNs = this.ownClockNs;
        const taken = this.overtaken ? { cpuMs: 0, activeMs: 0 } : this.own;
        this.own = { cpuMs: 0, activeMs: 0 };
        return taken;
    }

    /** Adds all that was not this thread's to sample. */
    addRest(batch: Batch, labels: Attributes): void {
        this.advanceOthers(this.counting);
        for (const [part, ns] of this.parts) {
            if (ns > 0) {
                const stack = part === 'profiler' ? batch.namedStack(PROFILER)
                    : batch.namedStack(NOT_SAMPLED, `(${part})`);
                batch.addSum('cpu', stack, ns, labels, 0, part === 'start-up' ? '' : part);
            }
        }
        this.parts.clear();
    }

    /** Sends what workers have left behind, and at exit all that they still hold. */
    sendOrphans(): void {
        this.hearAll();
        this.orphans.sendThoseOf(id => this.beforeExit !== undefined || hasEnded(id));
    }

    close(): void {
        this.sendOrphans();
        this.claim.untilNs = this.ownClockNs;
        this.claim.ended = true;
        this.announce();
        this.channel.close();
        this.threads?.close();
    }
}

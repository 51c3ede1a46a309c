// Samples this thread with V8's own profiler, through an inspector session inside the process. No port is opened.
//
// Starting that profiler walks the whole heap, which can take a tenth of a second. It stays started while any profile
// is open, so each batch's profile is opened before the previous one is closed. Only console.profile allows that.

import * as inspector from 'node:inspector';

import { randomHex, type Attributes, type Batch } from '../core/batch.js';
import type { Sampler } from '../core/recorder.js';
import { NO_SCOPE, type Scope } from '../core/scope.js';
import type { AsyncContext } from './context.js';
import { cpuNs, sharedClockMs } from './cpu.js';

type Profile = inspector.Profiler.Profile;

/** V8 keeps at most 255 code frames of a stack. */
const DEPTH_MAX = 255;

// Unlike the global console, this one only talks to inspectors.
const profiles = inspector.console as unknown as { profile(title: string): void; profileEnd(title: string): void };

/** Gives V8's nodes their stacks in the batch, as samples ask for them. */
class Tree {
    readonly idle = new Set<number>();
    private readonly nodes = new Map<number, inspector.Profiler.ProfileNode>();
    private readonly parents = new Map<number, number>();
    private readonly codeFrames = new Map<number, number>();
    private readonly stacks = new Map<number, number>();

    constructor(profile: Profile, private readonly batch: Batch) {
        for (const node of profile.nodes) {
            this.nodes.set(node.id, node);
            node.children?.forEach(child => this.parents.set(child, node.id));
            if (node.callFrame.functionName === '(idle)' && !node.callFrame.url) {
                this.idle.add(node.id);
            }
        }
    }

    stack(leaf: number): number {
        let stack = this.stacks.get(leaf);
        if (stack === undefined) {
            const path = [];
            for (let id = leaf, parent; (parent = this.parents.get(id)) !== undefined; id = parent) {
                path.push(id);
            }
            stack = path.reduceRight((caller, id) => this.batch.stack(caller, this.codeFrame(id)),
                                     path.length >= DEPTH_MAX ? this.batch.cutStack() : 0);
            this.stacks.set(leaf, stack);
        }
        return stack;
    }

    private codeFrame(id: number): number {
        let codeFrame = this.codeFrames.get(id);
        if (codeFrame === undefined) {
            const { functionName, url, lineNumber, columnNumber } = this.nodes.get(id)!.callFrame;
            codeFrame = this.batch.codeFrame({ name: functionName || '(anonymous)', file: url, line: lineNumber + 1,
                                               column: columnNumber + 1 });
            this.codeFrames.set(id, codeFrame);
        }
        return codeFrame;
    }
}

export class V8Sampler implements Sampler {
    private readonly session = new inspector.Session();
    private rate = 0;
    /** Of the open profile. */
    private title = '';
    private openedCpuNs = 0;
    private openedMs = 0;
    private finished?: { title?: string; profile: Profile };
    /** The times at which recording went off and on again, in turn. */
    private switchesMs: number[] = [];

    constructor(private readonly context: AsyncContext) {
        this.session.connect();
        this.session.on('Profiler.consoleProfileFinished', ({ params }) => {
            this.finished = params.title?.startsWith('stackwell ') ? params : this.finished;
        });
        this.session.post('Profiler.enable');
    }

    setRecording(recording: boolean, rate: number): void {
        if (recording && !this.rate) {
            this.open(rate);
        } else if (this.rate && recording === (this.switchesMs.length % 2 === 1)) {
            this.switchesMs.push(performance.now());
        }
    }

    private open(rate: number): void {
        if (!this.rate) {
            this.session.post('Profiler.setSamplingInterval', { interval: Math.round(1e6 / rate) });
        }
        profiles.profile(this.title = `stackwell ${randomHex(16)}`);
        [this.rate, this.openedCpuNs, this.openedMs, this.switchesMs] = [rate, cpuNs(), performance.now(), []];
    }

    collect(batch: Batch, rate: number): void {
        const { title, switchesMs, openedMs } = this;
        const changes = this.context.takeChanges();
        if (!this.rate) {
            return;
        }
        const [usedMs, closedMs] = [(cpuNs() - this.openedCpuNs) / 1e6, performance.now()];
        if (rate === this.rate) {
            this.open(rate);
        } else {
            this.rate = 0;
        }
        profiles.profileEnd(title);
        const profile = this.finished?.title === title ? this.finished.profile : undefined;
        this.finished = undefined;
        if (!profile) {
            throw new Error('V8 gave no profile');
        }

        const tree = new Tree(profile, batch);
        const samples = this.timeSamples(profile, openedMs, closedMs);
        // V8 samples by the wall clock. The thread's CPU time is shared among the samples that found it not idle.
        const busyMs = samples.reduce((sum, { node, wallMs }) => sum + (tree.idle.has(node) ? 0 : wallMs), 0);
        const cpuShare = Math.min(1, usedMs / busyMs) || 0;
        const labelsByScope = new Map<Scope, Attributes>();
        let [change, switches] = [-1, 0];
        for (const { node, timeMs, wallMs } of samples) {
            while ((changes.timesMs[change + 1] ?? Infinity) <= timeMs) {
                change++;
            }
            while ((switchesMs[switches] ?? Infinity) <= timeMs) {
                switches++;
            }
            if (switches % 2 === 0) {
                const idle = tree.idle.has(node);
                const scope = idle ? NO_SCOPE : changes.scopes[change] ?? NO_SCOPE;
                const { span, labels } = scope;
                const attributes = labelsByScope.get(scope) ?? (span ? [...labels, ['span_name', span.name]] : labels);
                labelsByScope.set(scope, attributes);
                batch.addSample(timeMs, tree.stack(node), wallMs, idle ? 0 : wallMs * cpuShare, span?.id ?? 0,
                                attributes);
            }
        }
    }

    /** In order. Each stands for the time since the one before, and the last also for what follows it. */
    private timeSamples(profile: Profile, openedMs: number, closedMs: number) {
        // V8's clock is hrtime's, except on some systems: there the profile's end is the best point of reference.
        const sharedMs = sharedClockMs();
        const sameClock = profile.endTime / 1000 <= sharedMs && sharedMs - profile.endTime / 1000 < 10_000;
        let timeMs = profile.startTime / 1000
            + (sameClock ? performance.now() - sharedMs : closedMs - profile.endTime / 1000);
        const samples = (profile.samples ?? [])
            .map((node, index) => ({ node, timeMs: timeMs += (profile.timeDeltas?.[index] ?? 0) / 1000, wallMs: 0 }))
            .filter(sample => sample.timeMs > openedMs && sample.timeMs <= closedMs)
            .sort((left, right) => left.timeMs - right.timeMs);
        samples.forEach((sample, index) => {
            const untilMs = index === samples.length - 1 ? closedMs : sample.timeMs;
            sample.wallMs = untilMs - (samples[index - 1]?.timeMs ?? openedMs);
        });
        return samples;
    }

    close(): void {
        this.session.disconnect();
    }
}

// Samples this thread with V8's own profiler, through an inspector session inside the process. No port is opened.
//
// Starting that profiler walks the whole heap, which can take a tenth of a second. It stays started while any profile
// is open, so each batch's profile is opened before the previous one is closed. Only console.profile allows that.

import * as inspector from 'node:inspector';

import { randomHex, type Attributes, type Batch } from '../core/batch.js';
import type { OwnWork, Sampler } from '../core/recorder.js';
import { labelsOf, NO_SCOPE, type Scope } from '../core/scope.js';
import type { AsyncContext } from './context.js';
import { sharedClockMs, sharedToOwnClockMs } from './cpu.js';
import { NOT_SAMPLED, PROFILER, type CpuAccount } from './cpu_account.js';
import { roleLabels } from './role.js';
import { changeAt, type ScopeChanges } from './scope_log.js';

type Profile = inspector.Profiler.Profile;

/** V8 keeps at most 255 code frames of a stack. */
const DEPTH_MAX = 255;

/** The most that it costs to wake a waiting thread for a sample. */
const WAKING_MS_MAX = 0.25;

interface Sample {
    node: number;
    timeMs: number;
    wallMs: number;
}

// Unlike the global console, this one only talks to inspectors.
const profiles = inspector.console as unknown as { profile(title: string): void; profileEnd(title: string): void };

export function codeFrameOf(batch: Batch, callFrame: inspector.Runtime.CallFrame): number {
    const { functionName, url, lineNumber, columnNumber } = callFrame;
    return batch.codeFrame({ name: functionName || '(anonymous)', file: url, line: lineNumber + 1,
                             column: columnNumber + 1 });
}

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
            codeFrame = codeFrameOf(this.batch, this.nodes.get(id)!.callFrame);
            this.codeFrames.set(id, codeFrame);
        }
        return codeFrame;
    }
}

/**
 * The CPU time of each sample. V8 samples by the wall clock, so the thread's CPU time is shared among the samples that
 * found it in the program's work. Only what exceeds the event loop's active time can have been used while it waited.
 */
function shareCpu(samples: Sample[], tree: Tree, cpuMs: number, activeMs: number, ownWorkUntilMs: number): number[] {
    const weights = samples.map(({ node, timeMs, wallMs }) =>
        (tree.idle.has(node) || timeMs <= ownWorkUntilMs ? 0 : wallMs));
    const weight = weights.reduce((sum, each) => sum + each, 0);
    const idle = samples.filter(({ node }) => tree.idle.has(node)).length;
    const busyMs = Math.min(cpuMs, activeMs);
    return samples.map(({ node }, index) => (tree.idle.has(node) ? Math.min((cpuMs - busyMs) / idle, WAKING_MS_MAX)
        : weight && busyMs * weights[index]! / weight));
}

function addSamples(batch: Batch, samples: Sample[], tree: Tree, cpuMs: number[], changes: ScopeChanges,
                    role: Attributes): void {
    const labelsByScope = new Map<Scope, Attributes>();
    samples.forEach(({ node, timeMs, wallMs }, index) => {
        const change = changeAt(changes, timeMs);
        const scope = tree.idle.has(node) ? NO_SCOPE : changes.scopes[change] ?? NO_SCOPE;
        const attributes = labelsByScope.get(scope) ?? sampleLabels(scope, role);
        labelsByScope.set(scope, attributes);
        const spanId = scope.span ? changes.spanIds[change]! : 0;
        batch.addSample(timeMs, tree.stack(node), wallMs, cpuMs[index]!, spanId, attributes);
    });
}

export function sampleLabels(scope: Scope, role: Attributes): Attributes {
    const labels = new Map([...role, ...labelsOf(scope)]);
    return [...scope.span ? labels.set('span_name', scope.span.name) : labels];
}

export class V8Sampler implements Sampler {
    private rate = 0;
    /** Of the open profile. */
    private title = '';
    private openedMs = 0;
    private finished?: { title?: string; profile: Profile };
    /** The times at which recording went off and on again, in turn. */
    private switchesMs: number[] = [];

    constructor(private readonly session: inspector.Session, private readonly context: AsyncContext,
                private readonly account: CpuAccount) {
        this.session.on('Profiler.consoleProfileFinished', ({ params }) => {
            this.finished = params.title?.startsWith('stackwell ') ? params : this.finished;
        });
        this.session.post('Profiler.enable');
    }

    setRecording(recording: boolean, rate: number): void {
        this.account.setCounting(recording);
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
        [this.rate, this.openedMs, this.switchesMs] = [rate, performance.now(), []];
    }

    collect(batch: Batch, rate: number, ownWork: OwnWork): void {
        const { title, switchesMs, openedMs } = this;
        const changes = this.context.takeChanges();
        if (!this.rate) {
            return;
        }
        const [used, closedMs] = [this.account.takeOwn(), performance.now()];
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

        let switches = 0;
        const samples = this.timeSamples(profile, openedMs, closedMs).filter(({ timeMs }) => {
            while ((switchesMs[switches] ?? Infinity) <= timeMs) {
                switches++;
            }
            return switches % 2 === 0;
        });
        const [tree, role] = [new Tree(profile, batch), roleLabels()];
        const profilerMs = Math.min(ownWork.cpuNs / 1e6, used.cpuMs);
        const cpuMs = shareCpu(samples, tree, used.cpuMs - profilerMs, used.activeMs, ownWork.untilMs);
        addSamples(batch, samples, tree, cpuMs, changes, role);
        const unexplainedMs = cpuMs.reduce((rest, each) => rest - each, used.cpuMs - profilerMs);
        batch.addSum('cpu', batch.namedStack(PROFILER), profilerMs * 1e6, role);
        if (unexplainedMs > 0.001) {
            batch.addSum('cpu', batch.namedStack(NOT_SAMPLED, '(between samples)'), unexplainedMs * 1e6, role);
        }
        this.account.addRest(batch, role);
    }

    /** In order. Each stands for the time since the one before, and the last also for what follows it. */
    private timeSamples(profile: Profile, openedMs: number, closedMs: number): Sample[] {
        // V8's clock is hrtime's, except on some systems: there the profile's end is the best point of reference.
        const sharedMs = sharedClockMs();
        const sameClock = profile.endTime / 1000 <= sharedMs && sharedMs - profile.endTime / 1000 < 10_000;
        let timeMs = profile.startTime / 1000
            + (sameClock ? sharedToOwnClockMs() : closedMs - profile.endTime / 1000);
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
}

// Samples allocations with V8's sampling heap profiler.
//
// A thread has one such profiler, which either forgets the samples that were collected, or keeps them and cannot tell
// them from the live. So in the mode 'live', allocations have stacks only if they live until a reading, and the rest
// are one sum, taken from the heap's size around each collection. In the mode 'allocations' there is no live heap.
//
// V8 collects all garbage for each reading. So the larger the heap, the further apart the readings are.

import type { HeapProfiler, Session } from 'node:inspector';
import { GCProfiler, getHeapStatistics } from 'node:v8';

import type { Batch, SampleType } from '../core/batch.js';
import { processCpuNs } from './cpu.js';
import { NOT_SAMPLED } from './cpu_account.js';
import { roleLabels } from './role.js';
import { codeFrameOf } from './sampler.js';

export type HeapMode = 'live' | 'allocations';

/** The share of a core that readings may take. */
const COST_MAX = 0.02;
/** What they may take beyond that, so that a program's first flushes each get one. */
const BURST_MS = 200;
/** V8 keeps this many code frames of a stack. */
const DEPTH_MAX = 128;

type Node = HeapProfiler.SamplingHeapProfileNode & { id: number; children: Node[] };

interface Profile {
    head: Node;
    /** `size` is what the sample stands for, and `ordinal` rises with time. */
    samples: { size: number; nodeId: number; ordinal: number }[];
}

function addTree(batch: Batch, type: SampleType, head: Node, bytesOf: (node: Node) => number): void {
    const [role, path] = [roleLabels(), [] as number[]];
    const visit = (node: Node): void => {
        if (bytesOf(node)) {
            const root = path.length >= DEPTH_MAX ? batch.cutStack() : 0;
            batch.addSum(type, path.reduce((parent, each) => batch.stack(parent, each), root), bytesOf(node), role);
        }
        for (const child of node.children as Node[]) {
            path.push(codeFrameOf(batch, child.callFrame));
            visit(child);
            path.pop();
        }
    };
    // Even an empty heap is a reading.
    batch.addSum(type, 0, 0, role);
    visit(head);
}

export class HeapSampler {
    private readonly collections = new GCProfiler();
    private usedBytes = getHeapStatistics().used_heap_size;
    /** Since the latest reading. */
    private allocatedBytes = 0;
    private latestOrdinal = 0;
    private callFrames = new Map<number, Node['callFrame']>();
    private allowanceMs = BURST_MS;
    private allowanceAtMs = performance.now();

    constructor(private readonly session: Session, private readonly mode: HeapMode, private readonly period: number) {
        this.startSampling();
        if (mode === 'live') {
            this.collections.start();
        }
    }

    private startSampling(): void {
        const all = this.mode === 'allocations';
        this.session.post('HeapProfiler.startSampling', {
            samplingInterval: this.period, includeObjectsCollectedByMajorGC: all, includeObjectsCollectedByMinorGC: all,
        });
    }

    private read(method: string): Profile {
        let profile: Profile | undefined;
        this.session.post(`HeapProfiler.${method}`, {}, (_: Error | null, result?: object) => {
            profile = (result as { profile?: Profile } | undefined)?.profile;
        });
        if (!profile) {
            throw new Error('V8 gave no heap profile');
        }
        return profile;
    }

    private countAllocated(): void {
        const usedBytes = getHeapStatistics().used_heap_size;
        for (const { beforeGC, afterGC } of this.collections.stop().statistics) {
            this.allocatedBytes += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
        }
        this.collections.start();
        this.allocatedBytes += usedBytes - this.usedBytes;
        this.usedBytes = usedBytes;
    }

    /** V8 forgets where a function was once its script is collected, but what it allocated must stay one entry. */
    private restorePlaces(head: Node): void {
        const earlier = this.callFrames;
        this.callFrames = new Map();
        const visit = (node: Node): void => {
            this.callFrames.set(node.id, node.callFrame = earlier.get(node.id) ?? node.callFrame);
            (node.children as Node[]).forEach(visit);
        };
        visit(head);
    }

    private addLive(batch: Batch): void {
        const { head, samples } = this.read('getSamplingProfile');
        this.restorePlaces(head);
        const newBytes = new Map<number, number>();
        const earlierOrdinal = this.latestOrdinal;
        for (const { size, nodeId, ordinal } of samples) {
            if (ordinal > earlierOrdinal) {
                newBytes.set(nodeId, (newBytes.get(nodeId) ?? 0) + size);
                this.allocatedBytes -= size;
                this.latestOrdinal = Math.max(this.latestOrdinal, ordinal);
            }
        }
        addTree(batch, 'inuse_space', head, node => node.selfSize);
        addTree(batch, 'alloc_space', head, node => newBytes.get(node.id) ?? 0);
        batch.addSum('alloc_space', batch.namedStack(NOT_SAMPLED, '(already collected)'),
                     Math.max(0, this.allocatedBytes), roleLabels());
        this.allocatedBytes = 0;
    }

    /** Adds a reading, if one can be afforded or the batch is the last. */
    collect(batch: Batch, last = false): void {
        const [startMs, startNs] = [performance.now(), processCpuNs()];
        this.allowanceMs = Math.min(this.allowanceMs + (startMs - this.allowanceAtMs) * COST_MAX, BURST_MS);
        this.allowanceAtMs = startMs;
        if (this.mode === 'live') {
            this.countAllocated();
        }
        if (this.allowanceMs <= 0 && !last) {
            return;
        }
        if (this.mode === 'live') {
            this.addLive(batch);
        } else {
            const { head } = this.read('stopSampling');
            this.startSampling();
            addTree(batch, 'alloc_space', head, node => node.selfSize);
        }
        this.allowanceMs -= (processCpuNs() - startNs) / 1e6;
    }

    /** Sampling ends with the session. */
    close(): void {
        this.collections.stop();
    }
}

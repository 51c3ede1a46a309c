// Reads the CPU time of each thread of the process from Linux, and tells what the thread is for.
//
// Node 20 gives its threads no names, so their order tells. V8's come straight after the main thread. A Worker is the
// newest thread when its constructor returns. libuv starts its whole pool at once, when it is first used.

import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { existsSync, opendirSync } from 'node:fs';
import { cpus } from 'node:os';

import { readShort } from './cpu.js';

export type ThreadKind = 'thread pool' | 'V8 threads' | 'worker threads' | 'native threads' | 'profiler';

const KINDS_BY_NAME: [prefix: string, kind: ThreadKind][] = [
    ['libuv-worker', 'thread pool'], ['v8:ProfEvntProc', 'profiler'], ['V8Worker', 'V8 threads'],
    ['WorkerThread', 'worker threads'],
];
/** Beside V8's workers: the one that schedules their delayed tasks, and the inspector's. */
const HELPER_THREADS = 2;

const read = (id: number, file: string): string => readShort(`/proc/self/task/${id}/${file}`);

/** In the order in which they began. None outside Linux. */
function threadIds(): number[] {
    const ids = [];
    try {
        const folder = opendirSync('/proc/self/task');
        try {
            for (let entry; (entry = folder.readSync());) {
                ids.push(Number(entry.name));
            }
        } finally {
            folder.closeSync();
        }
    } catch {
        // There is no /proc, or no file descriptor to spare.
    }
    return ids;
}

export const newestThreadId = (): number => threadIds().at(-1) ?? 0;

export const hasEnded = (id: number): boolean => !existsSync(`/proc/self/task/${id}`);

export const runningThreadId = (): number => parseInt(readShort('/proc/thread-self/stat')) || 0;

function v8ThreadCount(): number {
    const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
    const [, size = '4'] = /.*--v8[-_]pool[-_]size[= ](\d+)/.exec(flags) ?? [];
    return HELPER_THREADS + (Number(size) || Math.max(1, cpus().length - 1));
}

export class Threads {
    private readonly kinds = new Map<number, ThreadKind>();
    private readonly v8Threads = v8ThreadCount();
    private readonly onWorker = (): void => this.setKind(newestThreadId(), 'worker threads');

    constructor() {
        subscribe('worker_threads', this.onWorker);
    }

    setKind(id: number, kind: ThreadKind): void {
        this.kinds.set(id, kind);
    }

    kindOf(id: number): ThreadKind {
        return this.kinds.get(id) ?? 'native threads';
    }

    /** The CPU time of each thread but the main one, if they can be listed. */
    clocksNs(): Map<number, number> | undefined {
        const [main, ...ids] = threadIds();
        if (!main) {
            return undefined;
        }
        const clocks = new Map(ids.map(id => [id, parseInt(read(id, 'schedstat')) || 0]));
        this.kinds.forEach((_, id) => clocks.has(id) || this.kinds.delete(id));
        if (ids.some(id => !this.kinds.has(id))) {
            this.classify(main, ids);
        }
        return clocks;
    }

    private classify(main: number, ids: number[]): void {
        // A thread without a name of its own has the one that the main thread had when it began.
        const inherited = [read(main, 'comm'), read(ids[0]!, 'comm')];
        const unnamed: number[] = [];
        ids.forEach((id, index) => {
            if (this.kinds.has(id)) {
                return;
            }
            const name = read(id, 'comm');
            const kind = KINDS_BY_NAME.find(([prefix]) => name.startsWith(prefix))?.[1]
                ?? (index < this.v8Threads ? 'V8 threads' : undefined)
                ?? (read(id, 'wchan').includes('poll') && inherited.includes(name) ? 'worker threads' : undefined);
            this.kinds.set(id, kind ?? 'native threads');
            if (!kind && inherited.includes(name)) {
                unnamed.push(id);
            }
        });
        const size = Math.min(parseInt(process.env.UV_THREADPOOL_SIZE ?? '4') || 1, 1024);
        if (![...this.kinds.values()].includes('thread pool')) {
            // Too few may be a pool that is starting, so they are looked at again.
            unnamed.forEach((id, index) => (unnamed.length < size ? this.kinds.delete(id)
                : index < size && this.kinds.set(id, 'thread pool')));
        }
    }

    close(): void {
        unsubscribe('worker_threads', this.onWorker);
    }
}

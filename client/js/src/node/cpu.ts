import { closeSync, openSync, readSync } from 'node:fs';

// Not from Buffer's pool, which code that the library has interrupted may be in the middle of using.
const scratch = Buffer.alloc(128);

/** The latest reading, which stands while the process is out of file descriptors. */
let threadNs = 0;

/** The start of a file of /proc, or '' if there is none. */
export function readShort(path: string): string {
    try {
        const file = openSync(path, 'r');
        try {
            return scratch.toString('latin1', 0, readSync(file, scratch, 0, scratch.length, 0));
        } finally {
            closeSync(file);
        }
    } catch {
        return '';
    }
}

/** This call also brings the kernel's figure for the running thread up to date. */
export function processCpuNs(): number {
    const { user, system } = process.cpuUsage();
    return (user + system) * 1000;
}

/** The running thread's CPU time on Linux; elsewhere the whole process's, which is never less. */
export function cpuNs(): number {
    const wholeNs = processCpuNs();
    threadNs = parseInt(readShort('/proc/thread-self/schedstat')) || threadNs;
    return threadNs || wholeNs;
}

/** A clock that all threads share, and that V8's samples are timed by. */
export function sharedClockMs(): number {
    return Number(process.hrtime.bigint()) / 1e6;
}

/** What turns that clock into performance.now(). The best of several tries, since a request may last only 10 µs. */
export function sharedToOwnClockMs(): number {
    return Math.min(...Array.from({ length: 5 }, () => -sharedClockMs() + performance.now()));
}

import { readFileSync } from 'node:fs';

/** The running thread's CPU time on Linux; elsewhere the whole process's, which is never less. */
export function cpuNs(): number {
    // This call also brings the kernel's figure for the thread up to date.
    const { user, system } = process.cpuUsage();
    try {
        return parseInt(readFileSync('/proc/thread-self/schedstat', 'latin1')) || (user + system) * 1000;
    } catch {
        return (user + system) * 1000;
    }
}

/** A clock that all threads share, and that V8's samples are timed by. */
export function sharedClockMs(): number {
    return Number(process.hrtime.bigint()) / 1e6;
}

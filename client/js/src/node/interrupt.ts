// Lets the upload thread run a function on the profiled thread, even while that is in a loop or a regular expression.
//
// V8 serves an inspector's request between two steps of whatever runs. So the function must leave alone all that the
// program or Node may be halfway through changing. A thread that is inside native code serves it on its return.

import { Session } from 'node:inspector';
import { threadId } from 'node:worker_threads';

export type Reason = 'overdue' | 'signal';

const KEY = 'stackwell.interrupt';
const ATTACH_MS_MAX = 1000;

/** On the profiled thread. Returns what undoes it. */
export function acceptInterrupts(serve: (reason: Reason) => void): () => void {
    const key = Symbol.for(`${KEY}.${threadId}`);
    Object.defineProperty(globalThis, key, { value: serve, configurable: true });
    return () => void Reflect.deleteProperty(globalThis, key);
}

/** On the upload thread. The session is brief, because Node does not exit while one is connected. */
export function interrupt(target: number, reason: Reason): void {
    const params = { expression: `this[Symbol.for('${KEY}.${target}')]?.('${reason}')`, silent: true };
    const session = new Session();
    session.connectToMainThread();
    if (target === 0) {
        session.post('Runtime.evaluate', params);
        session.disconnect();
        return;
    }
    // A worker is reached through the main thread, which announces each one before it answers.
    const deadline = setTimeout(() => session.disconnect(), ATTACH_MS_MAX);
    session.on('NodeWorker.attachedToWorker', ({ params: { sessionId, workerInfo } }) => {
        if (parseInt(workerInfo.title.replace(/^\D*/, '')) === target) {
            const message = JSON.stringify({ id: 1, method: 'Runtime.evaluate', params });
            session.post('NodeWorker.sendMessageToWorker', { sessionId, message });
        }
    });
    session.post('NodeWorker.enable', { waitForDebuggerOnStart: false }, () => setImmediate(() => {
        clearTimeout(deadline);
        session.disconnect();
    }));
}

const MEANINGS = new Map([
    ['R', 'runnable'],
    ['R+', 'runnable, preempted'],
    ['S', 'sleeping'],
    ['D', 'in uninterruptible sleep'],
]);

/** Traces give Linux's letters for the states of a thread. */
export const stateTitle = (name: string): string => (MEANINGS.has(name) ? `${name} (${MEANINGS.get(name)})` : name);

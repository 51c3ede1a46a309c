/* Whether the collector answers, and whom it takes us for. It says so at once however busy it is, which tells a slow
 * query from a collector that has stopped. */
import { gate, hasLeft, recognise, shutOut } from '../state/session';
import { Store } from '../state/store';
import type { Session } from './replies';
import { exchange, statusOf } from './transport';

const PATIENCE_MS = 3000;
const GIVE_UP_MS = 30_000;
const RETRY_MS = 2000;

/** The Unix seconds since which no answer has come; undefined while answers come. */
export const silentSince = new Store<number | undefined>(undefined);
/** Counts the times that a silence has ended. */
export const recoveries = new Store(0);

let asking: Promise<void> | undefined;
let retry: number | undefined;

async function ask(): Promise<void> {
    const asked = Date.now() / 1000;
    const fallSilent = () => silentSince.set(silentSince.value ?? asked);
    const late = setTimeout(fallSilent, PATIENCE_MS);
    clearTimeout(retry);
    try {
        const signal = AbortSignal.any([hasLeft, AbortSignal.timeout(GIVE_UP_MS)]);
        const said = (await (await exchange('session', {}, { signal })).json()) as Session;
        if (!gate.value) recognise(said);
        if (silentSince.value !== undefined) recoveries.set(recoveries.value + 1);
        silentSince.set(undefined);
    } catch (thrown) {
        if ([401, 403].includes(statusOf(thrown))) {
            silentSince.set(undefined);
            return shutOut();
        }
        fallSilent();
        retry = setTimeout(() => void checkContact(), RETRY_MS);
    } finally {
        clearTimeout(late);
    }
}

/** Asks, unless the question is already on its way, and goes on asking until there is an answer. */
export function checkContact(): Promise<void> {
    if (gate.value) return Promise.resolve();
    return (asking ??= ask().finally(() => (asking = undefined)));
}

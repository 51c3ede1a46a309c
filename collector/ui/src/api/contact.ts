/* Whether the collector answers, and whom it takes us for. It says so at once however busy it is, which tells a slow
 * query from a collector that has stopped. */
import { gate, hasLeft, recognise, session, shutOut } from '../state/session';
import { Store } from '../state/store';
import type { Session } from './replies';
import { exchange, statusOf } from './transport';

const PATIENCE_MS = 3000;
const ASIDE_MS = 1000;
const GIVE_UP_MS = 30_000;
const RETRY_MS = 2000;

/** The Unix seconds since which no answer has come; undefined while answers come. */
export const silentSince = new Store<number | undefined>(undefined);
/** Counts the times that a silence has ended. */
export const recoveries = new Store(0);

let asking: Promise<void> | undefined;
let retry: number | undefined;

/** Over HTTP/1, six slow queries take all of a browser's connections. Requests without cookies have six of their own,
 * so a late question is repeated as one of those, unless a cookie is what signs the user in. */
async function askSession(): Promise<Session> {
    const done = new AbortController();
    const signal = AbortSignal.any([hasLeft, done.signal, AbortSignal.timeout(GIVE_UP_MS)]);
    const askWith = async (credentials: RequestCredentials) =>
        (await (await exchange('session', {}, { signal, credentials })).json()) as Session;
    let aside: number | undefined;
    try {
        return await new Promise((resolve, reject) => {
            askWith('same-origin').then(resolve, reject);
            if (!session.value?.user) aside = setTimeout(() => void askWith('omit').then(resolve, () => {}), ASIDE_MS);
        });
    } finally {
        clearTimeout(aside);
        done.abort();
    }
}

async function ask(): Promise<void> {
    const asked = Date.now() / 1000;
    const fallSilent = () => silentSince.set(silentSince.value ?? asked);
    const late = setTimeout(fallSilent, PATIENCE_MS);
    clearTimeout(retry);
    try {
        const said = await askSession();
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

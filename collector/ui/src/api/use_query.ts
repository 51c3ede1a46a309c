/* Queries as state. The last answer stays on the screen while the next is on its way, and a late one is dropped. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import { Store } from '../state/store';
import { asError, get, type Parameters } from './client';
import { checkContact, recoveries } from './contact';

export interface Query<Reply> {
    data?: Reply;
    error?: Error;
    /** The data, if any, answers an earlier question. A refresh of the same question does not count. */
    loading: boolean;
}

const refreshes = new Store(0);
export const requestsInFlight = new Store(0);

/** Asks every query on the page again. One that is still on its way is left to finish first, however slow it is. */
export function refresh(): void {
    void checkContact();
    refreshes.set(refreshes.value + 1);
}

/** Runs `load` whenever the question, which is compared as JSON, changes. An undefined question asks nothing. */
export function useLoaded<Reply>(question: unknown, load: (signal: AbortSignal) => Promise<Reply>): Query<Reply> {
    const key = JSON.stringify(question) as string | undefined;
    const [answer, setAnswer] = useState<{ key?: string; data?: Reply; error?: Error }>({});
    const latestLoad = useRef(load);
    latestLoad.current = load;
    useLayoutEffect(() => {
        if (key === undefined) return setAnswer(old => (old.key === undefined ? old : {}));
        const controller = new AbortController();
        let isAsking = false;
        let hasFailed = false;
        const ask = async () => {
            if (isAsking) return;
            isAsking = true;
            requestsInFlight.set(requestsInFlight.value + 1);
            for (let round; round !== refreshes.value && !controller.signal.aborted; ) {
                round = refreshes.value;
                const result = await latestLoad.current(controller.signal).then(
                    data => ({ key, data }),
                    (thrown: unknown) => ({ key, error: asError(thrown) }),
                );
                hasFailed = 'error' in result;
                if (!controller.signal.aborted) setAnswer(result);
            }
            requestsInFlight.set(requestsInFlight.value - 1);
            isAsking = false;
        };
        /* Only a failed query is asked again: slow ones can take every connection, which also looks like silence. */
        const subscriptions = [
            refreshes.subscribe(() => void ask()),
            recoveries.subscribe(() => hasFailed && void ask()),
        ];
        return () => {
            for (const unsubscribe of subscriptions) unsubscribe();
            controller.abort();
        };
    }, [key]);
    if (key === undefined) return { loading: false };
    return { data: answer.data, error: answer.key === key ? answer.error : undefined, loading: answer.key !== key };
}

export function useQuery<Reply>(path: string, parameters: Parameters | undefined): Query<Reply> {
    return useLoaded(parameters && [path, parameters], signal => get<Reply>(path, parameters ?? {}, signal));
}

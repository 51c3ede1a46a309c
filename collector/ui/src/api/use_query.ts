/* Queries as state. The last answer stays on the screen while the next is on its way, and a late one is dropped. */
import { useEffect, useState } from 'preact/hooks';

import { Store, useStore } from '../state/store';
import { asError, get, type Parameters } from './client';

export interface Query<Reply> {
    data?: Reply;
    error?: Error;
    /** The data, if any, answers an earlier question. A refresh of the same question does not count. */
    loading: boolean;
}

const refreshes = new Store(0);
export const requestsInFlight = new Store(0);

/** Asks every query on the page again. */
export const refresh = (): void => refreshes.set(refreshes.value + 1);

/** Runs `load` whenever the question, which is compared as JSON, changes. An undefined question asks nothing. */
export function useLoaded<Reply>(question: unknown, load: (signal: AbortSignal) => Promise<Reply>): Query<Reply> {
    const key = JSON.stringify(question) as string | undefined;
    const round = useStore(refreshes);
    const [answer, setAnswer] = useState<{ key?: string; data?: Reply; error?: Error }>({});
    useEffect(() => {
        if (key === undefined) return setAnswer({});
        const controller = new AbortController();
        requestsInFlight.set(requestsInFlight.value + 1);
        void load(controller.signal)
            .then(
                data => ({ key, data }),
                (thrown: unknown) => ({ key, error: asError(thrown) }),
            )
            .then(result => {
                if (!controller.signal.aborted) setAnswer(result);
                requestsInFlight.set(requestsInFlight.value - 1);
            });
        return () => controller.abort();
    }, [key, round]);
    if (key === undefined) return { loading: false };
    return { data: answer.data, error: answer.key === key ? answer.error : undefined, loading: answer.key !== key };
}

export function useQuery<Reply>(path: string, parameters: Parameters | undefined): Query<Reply> {
    return useLoaded(parameters && [path, parameters], signal => get<Reply>(path, parameters ?? {}, signal));
}

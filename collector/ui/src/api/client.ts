/* The requests of the user who is signed in. */
import { noteAnswer } from '../state/lasting';
import type { Place } from '../state/place';
import { hasLeft, session, shutOut } from '../state/session';
import { checkContact } from './contact';
import { exchange, statusOf, type Parameters } from './transport';

export { ApiError, type Parameters } from './transport';

/** How often a request that is still open has us check that the collector is there. */
const CHECK_INTERVAL_MS = 2000;

export const asError = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));

async function send<Reply>(
    path: string,
    parameters: Parameters,
    options: RequestInit,
    read: (response: Response) => Promise<Reply>,
): Promise<Reply> {
    /* A proxy's user can change in another tab, and the next one must not carry out what this one began. */
    if (options.method && session.value?.user) await checkContact();
    const signal = AbortSignal.any(options.signal ? [options.signal, hasLeft] : [hasLeft]);
    const checking = setInterval(() => void checkContact(), CHECK_INTERVAL_MS);
    try {
        return await read(await exchange(path, parameters, { ...options, signal }));
    } catch (thrown) {
        if (statusOf(thrown) === 401) shutOut();
        else if (!signal.aborted && [0, 403, 502, 503, 504].includes(statusOf(thrown))) void checkContact();
        throw thrown;
    } finally {
        clearInterval(checking);
    }
}

const asJson = <Reply>(response: Response) => response.json() as Promise<Reply>;

export async function get<Reply>(path: string, parameters: Parameters, signal?: AbortSignal): Promise<Reply> {
    const reply = await send(path, parameters, { signal }, asJson<Reply>);
    /* The filter's suggestions come later than the view's figures, and for a later "now". */
    if (!path.startsWith('labels')) noteAnswer(parameters, reply as Place);
    return reply;
}

export const post = <Reply>(path: string, parameters: Parameters, body?: Blob | FormData): Promise<Reply> =>
    send(path, parameters, { method: 'POST', body }, asJson<Reply>);

export const remove = <Reply>(path: string, parameters: Parameters): Promise<Reply> =>
    send(path, parameters, { method: 'DELETE' }, asJson<Reply>);

function fileNameOf(response: Response): string {
    const disposition = response.headers.get('Content-Disposition') ?? '';
    const escaped = /filename\*=UTF-8''([^;]+)/.exec(disposition)?.[1];
    return escaped ? decodeURIComponent(escaped) : (/filename="([^"]+)"/.exec(disposition)?.[1] ?? 'download');
}

/** Saves a reply as a file. A plain link could not carry the token. */
export const download = (path: string, parameters: Parameters): Promise<void> =>
    send(path, parameters, {}, async response => {
        const link = document.createElement('a');
        link.download = fileNameOf(response);
        link.href = URL.createObjectURL(await response.blob());
        link.click();
        setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    });

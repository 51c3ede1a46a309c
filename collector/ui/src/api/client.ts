/* Requests to the public API. Addresses are relative, so the page also works behind a proxy that adds a prefix. */
import { Kept } from '../state/storage';
import { Store } from '../state/store';

/** An empty value is left out. Null is sent, as an empty one. */
export type Parameters = Readonly<Record<string, string | number | boolean | string[] | null | undefined>>;

export const token = new Kept('sessionStorage', 'stackwell.token');

/** Set once the collector has answered 401. */
export const needsSignIn = new Store(false);

export class ApiError extends Error {
    /** The status is 0 if no answer came. */
    constructor(
        readonly status: number,
        detail: string,
    ) {
        super(detail);
    }
}

export const asError = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));

function address(path: string, parameters: Parameters): string {
    const query = new URLSearchParams();
    for (const [name, values] of Object.entries(parameters)) {
        for (const value of [values].flat()) {
            if (value !== undefined && value !== '') query.append(name, String(value ?? ''));
        }
    }
    return `v1/${path}?${query}`;
}

async function send(path: string, parameters: Parameters, options: RequestInit): Promise<Response> {
    const headers: HeadersInit = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
    const response = await fetch(address(path, parameters), { ...options, headers }).catch(() => {
        throw new ApiError(0, 'The collector did not answer. Check that it is running and can be reached.');
    });
    if (response.ok) return response;
    if (response.status === 401) needsSignIn.set(true);
    const problem = (await response.json().catch(() => null)) as { detail?: string } | null;
    throw new ApiError(response.status, problem?.detail ?? `The answer was HTTP ${response.status}.`);
}

export async function get<Reply>(path: string, parameters: Parameters, signal?: AbortSignal): Promise<Reply> {
    return (await send(path, parameters, { signal })).json() as Promise<Reply>;
}

export async function post<Reply>(path: string, parameters: Parameters, body?: Blob): Promise<Reply> {
    return (await send(path, parameters, { method: 'POST', body })).json() as Promise<Reply>;
}

/** Saves a reply as a file. A plain link could not carry the token. */
export async function download(path: string, parameters: Parameters): Promise<void> {
    const response = await send(path, parameters, {});
    const link = document.createElement('a');
    link.download = /filename="([^"]+)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1] ?? 'download';
    link.href = URL.createObjectURL(await response.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

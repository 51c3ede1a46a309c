/* One exchange with the public API. Addresses are relative, so the page also works behind a proxy that adds a prefix. */
import { token } from '../state/session';

/** An empty value is left out. Null is sent, as an empty one. */
export type Parameters = Readonly<Record<string, string | number | boolean | string[] | null | undefined>>;

export class ApiError extends Error {
    /** The status is 0 if no answer came. */
    constructor(
        readonly status: number,
        detail: string,
    ) {
        super(detail);
    }
}

/** 0 for whatever is no answer of the collector's or a proxy's. */
export const statusOf = (thrown: unknown): number => (thrown instanceof ApiError ? thrown.status : 0);

function address(path: string, parameters: Parameters): string {
    const query = new URLSearchParams();
    for (const [name, values] of Object.entries(parameters)) {
        for (const value of [values].flat()) {
            if (value !== undefined && value !== '') query.append(name, String(value ?? ''));
        }
    }
    return `v1/${path}?${query}`;
}

export async function exchange(path: string, parameters: Parameters, options: RequestInit): Promise<Response> {
    const headers: HeadersInit = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
    const request: RequestInit = { headers, cache: 'no-store', redirect: 'manual', ...options };
    const response = await fetch(address(path, parameters), request).catch(() => {
        throw new ApiError(0, 'The collector did not answer. Check that it is running and can be reached.');
    });
    if (response.ok) return response;
    /* The API redirects nothing, so this is a proxy that leads to its sign-in. */
    if (response.type === 'opaqueredirect') throw new ApiError(401, 'Your sign-in has ended.');
    const problem = (await response.json().catch(() => null)) as { detail?: string } | null;
    throw new ApiError(response.status, problem?.detail ?? `The answer was HTTP ${response.status}.`);
}

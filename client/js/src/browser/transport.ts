import type { Settings } from '../core/options.js';
import { REQUEST_TIMEOUT_MS, type Transport } from '../core/uploader.js';

/** Browsers let a page have 64 KiB of requests under way that may outlive it. */
const KEEPALIVE_BYTES_MAX = 60_000;

/** Bodies are not compressed: browsers do that only asynchronously, which is too late for a page that is going. */
export function fetchTransport({ server, token }: Settings): Transport {
    let keptAliveBytes = 0;
    return async (body, clientHeader) => {
        const keepalive = keptAliveBytes + body.length <= KEEPALIVE_BYTES_MAX;
        keptAliveBytes += keepalive ? body.length : 0;
        try {
            const reply = await fetch(`${server}/v1/ingest`, {
                method: 'POST', body: body as BodyInit, keepalive, redirect: 'error', credentials: 'omit',
                signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
                headers: { 'Content-Type': 'application/x-protobuf', ...token && { Authorization: `Bearer ${token}` },
                           ...clientHeader && { 'Stackwell-Client': clientHeader } },
            });
            return { status: reply.status, text: await reply.text(), retryAfter: reply.headers.get('Retry-After') };
        } catch (error) {
            return { status: 0, text: `${(error as Error).message} (does --cors-origin allow ${location.origin}?)` };
        } finally {
            keptAliveBytes -= keepalive ? body.length : 0;
        }
    };
}

// Posts one batch. Each has a connection of its own, so no descriptor stays open between uploads.

import * as http from 'node:http';
import * as https from 'node:https';
import { isIP, type Socket } from 'node:net';
import * as tls from 'node:tls';

import { REQUEST_TIMEOUT_MS, type Reply, type Transport } from '../core/uploader.js';

const REPLY_CHARACTERS_MAX = 65536;

export interface Destination {
    server: string;
    token: string;
    /** A URL, or '' for none. */
    proxy: string;
    /** Certificates, or undefined for Node's own. */
    ca?: string;
    library: string;
}

const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

/** The proxy that the usual variables choose for this server, or ''. */
export function proxyFromEnvironment(server: string, variables: Record<string, string | undefined>): string {
    const url = new URL(server);
    const host = hostOf(url);
    const exempt = (variables.no_proxy ?? variables.NO_PROXY ?? '').split(/[\s,]+/)
        .map(entry => entry.replace(/^\*?\./, '').toLowerCase())
        .some(entry => entry === '*' || entry === host || entry === url.host || (entry && host.endsWith(`.${entry}`)));
    if (exempt || /^(localhost|::1|127(\.\d+){3})$/.test(host)) {
        return '';
    }
    const forScheme = url.protocol === 'https:' ? variables.https_proxy ?? variables.HTTPS_PROXY : variables.http_proxy;
    return forScheme ?? variables.all_proxy ?? variables.ALL_PROXY ?? '';
}

function request(to: URL, options: https.RequestOptions): http.ClientRequest {
    // With an agent, even a new one, createConnection would be ignored.
    const agent = options.createConnection ? undefined : false;
    return (to.protocol === 'https:' ? https : http).request(to.origin, { ...options, agent });
}

function proxyHeaders(proxy: URL, target: URL): http.OutgoingHttpHeaders {
    const credentials = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
    return { Host: target.host, ...proxy.username && { 'Proxy-Authorization': `Basic ${credentials}` } };
}

function tunnel(proxy: URL, target: URL, signal: AbortSignal): Promise<Socket> {
    return new Promise((resolve, reject) => {
        const path = `${target.hostname}:${target.port || 443}`;
        request(proxy, { method: 'CONNECT', path, headers: proxyHeaders(proxy, target), signal })
            .on('error', reject)
            .on('connect', ({ statusCode }, socket) => {
                if (statusCode === 200) {
                    resolve(socket);
                } else {
                    socket.destroy();
                    reject(new Error(`the proxy answered ${statusCode}`));
                }
            })
            .end();
    });
}

async function open({ server, proxy, ca }: Destination, headers: http.OutgoingHttpHeaders, signal: AbortSignal) {
    const target = new URL(`${server}/v1/ingest`);
    const options = { method: 'POST', path: target.pathname, headers, ca, signal };
    if (!proxy) {
        return request(target, options);
    }
    const through = new URL(proxy);
    if (target.protocol === 'http:') {
        return request(through, { ...options, path: target.href,
                                  headers: { ...headers, ...proxyHeaders(through, target) } });
    }
    const [socket, host] = [await tunnel(through, target, signal), hostOf(target)];
    const createConnection = () => tls.connect({ socket, ca, host, servername: isIP(host) ? undefined : host });
    return request(target, { ...options, createConnection });
}

export function httpTransport(destination: Destination): Transport {
    return async (body, clientHeader): Promise<Reply> => {
        const abort = new AbortController();
        const deadline = setTimeout(() => abort.abort(), REQUEST_TIMEOUT_MS);
        try {
            const outgoing = await open(destination, {
                'Content-Type': 'application/x-protobuf', 'Content-Encoding': 'gzip', 'Content-Length': body.length,
                'User-Agent': `stackwell-${destination.library}`,
                ...destination.token && { Authorization: `Bearer ${destination.token}` },
                ...clientHeader && { 'Stackwell-Client': clientHeader },
            }, abort.signal);
            const reply = await new Promise<http.IncomingMessage>(
                (resolve, reject) => outgoing.on('error', reject).on('response', resolve).end(body));
            let text = '';
            for await (const piece of reply.setEncoding('utf8')) {
                if ((text += piece as string).length > REPLY_CHARACTERS_MAX) {
                    break;
                }
            }
            return { status: reply.statusCode ?? 0, text, retryAfter: reply.headers['retry-after'] };
        } catch (error) {
            const { message, code } = error as NodeJS.ErrnoException;
            return { status: 0, text: abort.signal.aborted ? 'timed out' : message || String(code) };
        } finally {
            clearTimeout(deadline);
        }
    };
}

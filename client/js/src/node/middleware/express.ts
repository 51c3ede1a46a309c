// Learns a request's route and exception from Express 4 and 5.
//
// Express shows neither to a middleware that runs first, and may keep no template of the path at which a router is
// mounted. But every handler is called through one method of its class Layer, which is wrapped here.

import type { IncomingMessage, ServerResponse } from 'node:http';

import { serving } from '../profiler.js';
import { peek, type Exchange, type Request, type Requests } from './requests.js';

export type Next = (error?: unknown) => void;

interface Layer {
    /** What it was mounted at, which only later releases of Express 5 keep. */
    rawPath?: unknown;
    route?: { path: unknown };
}

interface Router {
    stack: Layer[];
}

interface ExpressRequest extends IncomingMessage {
    app?: { _router?: Router; router?: Router };
    baseUrl?: string;
    params?: Record<string, unknown>;
}

type Handle = (this: Layer, incoming: ExpressRequest, response: ServerResponse, next: Next) => unknown;

const ROOT = { url: '', template: '' };
const wrapped = new WeakSet<object>();
let latestApp: ExpressRequest['app'];

function decoded(segment: string): string {
    try {
        return decodeURIComponent(segment);
    } catch {
        return segment;
    }
}

/** Puts the parameters' names in place of their values. Express matches the rest in any case. */
function templateOf(path: string, params: Record<string, unknown>): string {
    const segments = path.split('/').map(decoded);
    const named = new Map<number, string>();
    for (const [name, value] of Object.entries(params).reverse()) {
        const pieces = Array.isArray(value) ? value.map(String) : typeof value === 'string' ? [value] : [];
        for (const piece of pieces.flatMap(each => (segments.includes(each) ? each : each.split('/')))) {
            const free = segments.map((segment, index) => (named.has(index) ? undefined : segment));
            const whole = free.lastIndexOf(piece);
            const index = whole >= 0 ? whole : free.findIndex(segment => segment?.includes(piece));
            if (piece && index >= 0) {
                named.set(index, `:${name}`);
            }
        }
    }
    return segments.map((segment, index) => named.get(index) ?? segment.toLowerCase()).join('/');
}

function noteLayer(requests: Requests, request: Request, exchange: Exchange, { rawPath, route }: Layer): void {
    const { url, template } = exchange.mount ?? ROOT;
    if (route) {
        const own = String(route.path);
        requests.setRoute(request, template && own === '/' ? template : template + own);
        return;
    }
    const incoming: ExpressRequest = exchange.incoming;
    const baseUrl = peek(incoming, 'baseUrl') ?? '';
    if (baseUrl.length > url.length) {
        const own = typeof rawPath === 'string' ? rawPath.replace(/\/$/, '')
            : templateOf(baseUrl.slice(url.length), incoming.params ?? {});
        exchange.mount = { url: baseUrl, template: template + own };
    }
}

function wrapLayers(router: Router): void {
    const layers = Object.getPrototypeOf(router.stack[0]) as Record<string, Handle | undefined>;
    const name = layers.handleRequest ? 'handleRequest' : 'handle_request';
    const handle = layers[name];
    if (!handle || wrapped.has(layers)) {
        return;
    }
    wrapped.add(layers);
    layers[name] = function followLayer(incoming, response, next) {
        const { requests } = serving;
        const request = requests?.find(incoming);
        const exchange = request?.exchange;
        if (!requests || !request || !exchange) {
            return handle.call(this, incoming, response, next);
        }
        const { mount } = exchange;
        noteLayer(requests, request, exchange, this);
        return handle.call(this, incoming, response, error => {
            exchange.mount = mount;
            if (error && error !== 'route' && error !== 'router') {
                request.fail(error);
            }
            // A middleware may go on from a callback of something that all requests share.
            requests.resume(request, () => next(error));
        });
    };
}

/** Learns nothing from a framework that only shares Express's form of middleware. */
export function followExpress(exchange: Exchange): void {
    const incoming: ExpressRequest = exchange.incoming;
    const [app, url] = [peek(incoming, 'app'), peek(incoming, 'baseUrl')];
    exchange.mount = url ? { url, template: '/*' } : ROOT;
    if (app !== latestApp) {
        const router = app?._router ?? app?.router;
        if (router?.stack?.length) {
            latestApp = app;
            wrapLayers(router);
        }
    }
}

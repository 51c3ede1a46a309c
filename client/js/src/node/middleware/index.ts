// One line for each kind of server. Each starts the profiler at the first request, if start() was never called.

import type { IncomingMessage, ServerResponse } from 'node:http';

import { begin, session } from '../../core/session.js';
import { createRecorder, serving } from '../profiler.js';
import { followExpress, isFollowed, type Next } from './express.js';
import type { Request, Requests } from './requests.js';

export interface MiddlewareOptions {
    /** Gives a request's route where no framework does: a template such as '/users/:id', never the raw path. */
    route?: (request: IncomingMessage) => string | undefined;
}

interface FastifyRequest {
    raw: IncomingMessage;
    routeOptions: { url?: string };
    [REQUEST]?: Request | null;
}

interface Fastify {
    decorateRequest(name: symbol, value: null): unknown;
    addHook(name: string, hook: (request: FastifyRequest, reply: { raw: ServerResponse }, ...rest: never[]) => void):
        unknown;
}

const REQUEST = Symbol('stackwell.request');

function running(): Requests | undefined {
    if (!session.running && !session.ended && !session.problem) {
        begin(() => createRecorder({}));
    }
    return serving.requests;
}

/** A fault in the program's function costs the request its route, and nothing else. */
function routeOf(incoming: IncomingMessage, { route }: MiddlewareOptions): string | undefined {
    try {
        return route?.(incoming)?.toString();
    } catch {
        return undefined;
    }
}

/** For Express, before all else: `app.use(stackwell.middleware())`. */
export function middleware(options: MiddlewareOptions = {}) {
    return function stackwell(incoming: IncomingMessage, response: ServerResponse, next: Next): void {
        const requests = isFollowed(incoming) ? undefined : running();
        const request = requests?.begin(incoming, response, routeOf(incoming, options));
        if (!requests || !request) {
            return next();
        }
        followExpress(requests, request, incoming);
        requests.serve(request, response, next);
    };
}

/** For Node's own servers: `http.createServer(stackwell.handler(listener, { route }))`. */
export function handler<In extends IncomingMessage, Out extends ServerResponse, Result>(
    listener: (incoming: In, response: Out) => Result, options: MiddlewareOptions = {}) {
    return function stackwell(this: unknown, incoming: In, response: Out): Result {
        const requests = running();
        const request = requests?.begin(incoming, response, routeOf(incoming, options));
        const work = (): Result => listener.call(this, incoming, response);
        return requests && request ? requests.serve(request, response, work) : work();
    };
}

/** For Fastify 4.10 or later, before all else: `app.register(stackwell.fastifyPlugin)`. */
export function fastifyPlugin(instance: unknown, _options: unknown, registered: () => void): void {
    const app = instance as Fastify;
    app.decorateRequest(REQUEST, null);
    app.addHook('onRequest', (incoming, { raw }, next: Next) => {
        const requests = running();
        const request = incoming[REQUEST] = requests?.begin(incoming.raw, raw, incoming.routeOptions.url);
        return requests && request ? requests.serve(request, raw, next) : next();
    });
    app.addHook('onError', (incoming, _reply, error: unknown, next: Next) => {
        const request = incoming[REQUEST];
        if (request) {
            request.failure = { error };
        }
        next();
    });
    registered();
}

// Its hooks are for the whole application, and not only for the plugin's own routes.
Object.assign(fastifyPlugin, { [Symbol.for('skip-override')]: true });

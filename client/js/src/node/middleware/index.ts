// One line for each kind of server. Each starts the profiler at the first request, if start() was never called.

import type { IncomingMessage, ServerResponse } from 'node:http';

import { begin, session } from '../../core/session.js';
import { createRecorder, serving } from '../profiler.js';
import { followExpress, type Next } from './express.js';
import type { Requests } from './requests.js';

export interface MiddlewareOptions {
    /** Gives a request's route where no framework does: a template such as '/users/:id', never the raw path. */
    route?: (request: IncomingMessage) => string | undefined;
}

interface FastifyRequest {
    raw: IncomingMessage;
    routeOptions: { url?: string };
}

interface Fastify {
    addHook(name: string, hook: (request: FastifyRequest, reply: { raw: ServerResponse }, ...rest: never[]) => void):
        unknown;
}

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
        const requests = running();
        const begun = requests?.find(incoming);
        const request = begun ?? requests?.begin(incoming, response, routeOf(incoming, options), true);
        if (request?.exchange && !request.exchange.mount) {
            followExpress(request.exchange);
        }
        return requests && request && !begun ? requests.serve(request, next) : next();
    };
}

/** For Node's own servers: `http.createServer(stackwell.handler(listener, { route }))`. */
export function handler<In extends IncomingMessage, Out extends ServerResponse, Result>(
    listener: (incoming: In, response: Out) => Result, options: MiddlewareOptions = {}) {
    return function stackwell(this: unknown, incoming: In, response: Out): Result {
        const requests = running();
        const request = requests?.begin(incoming, response, routeOf(incoming, options));
        const work = (): Result => listener.call(this, incoming, response);
        return requests && request ? requests.serve(request, work) : work();
    };
}

/** For Fastify 4.10 or later, before all else: `app.register(stackwell.fastifyPlugin)`. */
export function fastifyPlugin(instance: unknown, _options: unknown, registered: () => void): void {
    const app = instance as Fastify;
    app.addHook('onRequest', (incoming, { raw }, next: Next) => {
        const requests = running();
        const request = requests?.begin(incoming.raw, raw, incoming.routeOptions.url);
        return requests && request ? requests.serve(request, next) : next();
    });
    app.addHook('onError', (incoming, _reply, error: unknown, next: Next) => {
        running()?.find(incoming.raw)?.fail(error);
        next();
    });
    registered();
}

// Its hooks are for the whole application, and not only for the plugin's own routes.
Object.assign(fastifyPlugin, { [Symbol.for('skip-override')]: true });

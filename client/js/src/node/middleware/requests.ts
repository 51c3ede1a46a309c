// Records HTTP requests: a span and a count for each, the time that it waited, and the exception behind a 500.
//
// This runs for every request, so all that requests of one route have in common is made once.

import type { IncomingMessage, ServerResponse } from 'node:http';
import { performance } from 'node:perf_hooks';

import { PointKind, type Attributes, type Batch, type SpanRecord } from '../../core/batch.js';
import { typeNameOf } from '../../core/errors.js';
import type { Recorder } from '../../core/recorder.js';
import { NO_SCOPE, type Scope, type ServedRequest } from '../../core/scope.js';
import type { AsyncContext } from '../context.js';
import { roleLabels } from '../role.js';
import { sampleLabels } from '../sampler.js';
import { EndedSpans, type SpanKind } from './spans.js';
import { traceIdOf } from './trace.js';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS', 'CONNECT', 'TRACE', 'OTHER'];
const UNMATCHED = '(unmatched)';
const ENDPOINTS_MAX = 2000;
/** A shorter wait is added to its route's, and cannot be selected by span or trace. */
const OWN_WAIT_MS_MIN = 10;
const OWN_WAITS_MAX = 10_000;

/** A method and a route. */
class Endpoint {
    readonly name: string;
    readonly labels: Attributes;
    /** Stands for an ended request without a trace id. */
    readonly scope: Scope;
    /** Since the latest drain. */
    count = 0;
    waitingMs = 0;
    private readonly byStatus = new Map<number, SpanKind>();

    constructor(readonly method: string, route: string) {
        this.name = `${method} ${route}`;
        this.labels = [['route', route]];
        this.scope = { labels: this.labels, span: new Request(0, this, '') };
    }

    spanKind(status: number): SpanKind {
        let kind = this.byStatus.get(status);
        if (!kind) {
            const attributes: Attributes = [...this.labels, ['method', this.method]];
            kind = { name: this.name, attributes: status ? [...attributes, ['status', status]] : attributes };
            this.byStatus.set(status, kind);
        }
        return kind;
    }
}

/** Express gives each request and response a shape of its own, for which V8 would fill its caches in vain. */
export const peek = Reflect.get as <T extends object, K extends keyof T>(object: T, key: K) => T[K];

/** The part of a request that is let go at its end. */
export interface Exchange {
    readonly incoming: IncomingMessage;
    readonly response: ServerResponse;
    /** Whether to read them with `peek`. */
    readonly shapeless: boolean;
    failure?: { error: unknown };
    /** For Express: the part of the path that routers have matched, and its template. */
    mount?: { url: string; template: string };
    /** How much of its waiting is recorded. */
    waitedMs: number;
}

const isFinished = ({ response, shapeless }: Exchange): boolean =>
    (shapeless ? peek(response, 'finished') : response.writableEnded);

/** 0 if none was sent. */
function statusOf(exchange: Exchange): number {
    const { response, shapeless } = exchange;
    return !isFinished(exchange) && !response.headersSent ? 0
        : shapeless ? peek(response, 'statusCode') : response.statusCode;
}

/** It is its own scope and span, since each object costs. */
export class Request implements Scope, SpanRecord, ServedRequest {
    readonly span = this;
    readonly request = this;
    readonly parentId = 0;
    readonly depth = 0;
    readonly startMs = performance.now();
    childrenMs = 0;
    runningMs = 0;

    constructor(readonly id: number, public endpoint: Endpoint, readonly traceId: string, public exchange?: Exchange) {}

    get labels(): Attributes {
        return NO_SCOPE.labels;
    }

    get routeLabels(): Attributes {
        return this.withTrace(this.endpoint.labels);
    }

    isAnswered(): boolean {
        return !this.exchange || isFinished(this.exchange);
    }

    fail(error: unknown): void {
        if (this.exchange) {
            this.exchange.failure = { error };
        }
    }

    get name(): string {
        return this.endpoint.name;
    }

    withTrace(attributes: Attributes): Attributes {
        return this.traceId ? [...attributes, ['trace_id', this.traceId]] : attributes;
    }
}

export class Requests {
    /** By method, and then by route. */
    private readonly endpoints = new Map(METHODS.map(method => [method, new Map<string, Endpoint>()]));
    private endpointCount = 0;
    /** Those that were not answered at once. */
    private readonly open = new Map<IncomingMessage, Request>();
    private readonly spans: EndedSpans;
    private ownWaits = 0;
    private failed?: Request;

    constructor(private readonly recorder: Recorder, private readonly context: AsyncContext,
                private readonly exceptions: boolean) {
        this.spans = new EndedSpans(recorder);
    }

    private endpoint(method: string, route: string): Endpoint {
        const routes = this.endpoints.get(method);
        if (!routes) {
            return this.endpoint('OTHER', route);
        }
        let endpoint = routes.get(route);
        if (!endpoint) {
            if (this.endpointCount++ >= ENDPOINTS_MAX && route !== UNMATCHED && route !== '(other)') {
                return this.endpoint(method, '(other)');
            }
            routes.set(route, endpoint = new Endpoint(method, route));
        }
        return endpoint;
    }

    /** Undefined while nothing is recorded. The request ends with its response, or with the connection. */
    begin(incoming: IncomingMessage, response: ServerResponse, route: string | undefined,
          shapeless = false): Request | undefined {
        if (!this.recorder.recording) {
            return undefined;
        }
        const headers = shapeless ? peek(incoming, 'headers') : incoming.headers;
        const method = (shapeless ? peek(incoming, 'method') : incoming.method) ?? '';
        const endpoint = this.endpoint(method, route || UNMATCHED);
        this.context.expectRequest(this.open);
        const exchange = { incoming, response, shapeless, failure: undefined, mount: undefined, waitedMs: 0 };
        const request = new Request(this.recorder.nextSpanId(), endpoint, traceIdOf(headers), exchange);
        const end = (): void => this.end(request);
        void (shapeless ? peek(response, 'on').call(response, 'close', end) : response.on('close', end));
        if (headers['content-length'] || headers['transfer-encoding']) {
            // A body's events come from the connection, which is older than the request.
            const emit = incoming.emit.bind(incoming) as (...event: unknown[]) => boolean;
            incoming.emit = (...event: unknown[]) => this.resume(request, () => emit(...event));
        }
        return request;
    }

    /** Runs the first of a request's work. */
    serve<T>(request: Request, work: () => T): T {
        let returned = false;
        this.failed = undefined;
        try {
            const result = this.context.runAt(request, request.startMs, work);
            returned = true;
            return result;
        } finally {
            this.failed = returned ? undefined : request;
            if (request.exchange && !request.isAnswered()) {
                this.open.set(request.exchange.incoming, request);
            }
        }
    }

    /** The request that was begun for this, unless it has ended. */
    find(incoming: IncomingMessage): Request | undefined {
        const running = this.context.current().request as Request | undefined;
        return running?.exchange?.incoming === incoming ? running : this.open.get(incoming);
    }

    resume<T>(request: Request, work: () => T): T {
        return this.context.current().request === request || !this.recorder.recording ? work()
            : this.context.runAt(request, performance.now(), work);
    }

    /** The request from which an exception has just escaped. */
    takeFailed(): Request | undefined {
        const { failed } = this;
        this.failed = undefined;
        return failed?.exchange && failed;
    }

    setRoute(request: Request, route: string): void {
        request.endpoint = this.endpoint(request.endpoint.method, route);
    }

    private end(request: Request): void {
        const { endpoint, exchange, traceId } = request;
        if (!exchange) {
            return;
        }
        const { incoming, failure } = exchange;
        const nowMs = performance.now();
        const status = statusOf(exchange);
        request.exchange = undefined;
        if (this.open.size && this.open.delete(incoming)) {
            this.context.settle(nowMs);
            this.noteWaiting(request, exchange, nowMs);
        }
        if (!traceId) {
            this.context.log.replace(request, endpoint.scope);
        }
        if (this.recorder.recording) {
            let kind = endpoint.spanKind(status);
            if (traceId || failure) {
                const attributes = request.withTrace(kind.attributes);
                kind = { name: kind.name,
                         attributes: failure ? [...attributes, ['error', typeNameOf(failure.error)]] : attributes };
            }
            endpoint.count++;
            this.spans.add(kind, request.id, request.startMs, nowMs - request.startMs);
        }
        if (failure && status >= 500 && this.exceptions) {
            this.recorder.reportException(failure.error, false, false,
                                          { labels: [['method', endpoint.method]], request });
        }
    }

    private noteWaiting(request: Request, exchange: Exchange, nowMs: number): void {
        const waitingMs = nowMs - request.startMs - request.runningMs - exchange.waitedMs;
        if (waitingMs <= 0) {
            return;
        }
        exchange.waitedMs += waitingMs;
        if (waitingMs >= OWN_WAIT_MS_MIN && this.ownWaits++ < OWN_WAITS_MAX) {
            this.recorder.recordAlways(batch => addWaiting(batch, request.name, waitingMs,
                                                           sampleLabels(request, roleLabels()), request.id));
        } else if (this.recorder.recording) {
            request.endpoint.waitingMs += waitingMs;
        }
    }

    /** Records the counts, and the waiting so far, also of requests that go on. */
    drain(): void {
        const nowMs = performance.now();
        this.context.settle(nowMs);
        // A response says nothing of a connection that closed before the middleware ran, or before its turn came.
        this.open.forEach((request, incoming) => (incoming.socket?.destroyed ? this.end(request)
            : request.exchange && this.noteWaiting(request, request.exchange, nowMs)));
        this.spans.record();
        this.ownWaits = 0;
        this.recorder.recordAlways(batch => this.endpoints.forEach(routes => routes.forEach(endpoint => {
            const { name, labels, count, waitingMs } = endpoint;
            if (count) {
                batch.addPoint(nowMs, PointKind.Counter, 'requests', count, labels);
            }
            if (waitingMs) {
                addWaiting(batch, name, waitingMs, [...roleLabels(), ...labels, ['span_name', name]], 0);
            }
            endpoint.count = endpoint.waitingMs = 0;
        })));
    }
}

function addWaiting(batch: Batch, name: string, waitingMs: number, labels: Attributes, spanId: number): void {
    batch.addSum('wall', batch.namedStack(name, '(waiting)'), waitingMs * 1e6, labels, spanId);
}

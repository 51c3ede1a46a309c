// Records HTTP requests: a span and a count for each, the time that it waited, and the exception behind a 500.
//
// This runs for every request, so all that requests of one route have in common is made once.

import type { IncomingMessage, ServerResponse } from 'node:http';
import { performance } from 'node:perf_hooks';

import { PointKind, type Attributes, type Batch, type SpanRecord } from '../../core/batch.js';
import type { Counts } from '../../core/counts.js';
import { typeNameOf } from '../../core/errors.js';
import type { Recorder } from '../../core/recorder.js';
import { NO_SCOPE, type Scope, type ServedRequest } from '../../core/scope.js';
import type { AsyncContext } from '../context.js';
import { roleLabels } from '../role.js';
import { sampleLabels } from '../sampler.js';
import { traceIdOf } from './trace.js';

const METHODS = new Set(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS', 'CONNECT', 'TRACE']);
const UNMATCHED = '(unmatched)';
const ENDPOINTS_MAX = 2000;
/** A shorter wait is added to its route's, and cannot be selected by span or trace. */
const OWN_WAIT_MS_MIN = 10;
const OWN_WAITS_MAX = 10_000;
const ONE_SPAN: Counts = [0, 1, 0];

/** A method and a route. */
class Endpoint {
    readonly name: string;
    readonly labels: Attributes;
    /** Since the latest drain. */
    count = 0;
    waitingMs = 0;
    private readonly byStatus = new Map<number, Attributes>();

    constructor(readonly method: string, route: string) {
        this.name = `${method} ${route}`;
        this.labels = [['route', route]];
    }

    spanAttributes(status: number): Attributes {
        let attributes = this.byStatus.get(status);
        if (!attributes) {
            attributes = [...this.labels, ['method', this.method], ...status ? [['status', status] as const] : []];
            this.byStatus.set(status, attributes);
        }
        return attributes;
    }
}

/** It is its own scope and span, since it lives until the batch is cut and each object then costs. */
export class Request implements Scope, SpanRecord {
    readonly labels = NO_SCOPE.labels;
    readonly span = this;
    readonly request: ServedRequest;
    readonly parentId = 0;
    readonly depth = 0;
    readonly startMs = performance.now();
    childrenMs = 0;
    /** How much of its waiting is recorded. */
    waitedMs = 0;
    failure?: { error: unknown };
    ended = false;

    constructor(readonly id: number, public endpoint: Endpoint, readonly traceId: string) {
        this.request = { labels: this.withTrace(endpoint.labels), runningMs: 0 };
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
    private readonly endpoints = new Map<string, Map<string, Endpoint>>();
    private endpointCount = 0;
    /** Those that were not answered at once. */
    private readonly open = new Set<Request>();
    private ownWaits = 0;
    private failed?: Request;

    constructor(private readonly recorder: Recorder, private readonly context: AsyncContext,
                private readonly exceptions: boolean) {}

    private endpoint(method: string, route: string): Endpoint {
        let routes = this.endpoints.get(method);
        if (!routes) {
            this.endpoints.set(method, routes = new Map<string, Endpoint>());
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
    begin(incoming: IncomingMessage, response: ServerResponse, route: string | undefined): Request | undefined {
        if (!this.recorder.recording) {
            return undefined;
        }
        // Express gives each request a shape of its own, which makes every look at one slow.
        const { method = '', headers } = incoming;
        const endpoint = this.endpoint(METHODS.has(method) ? method : 'OTHER', route || UNMATCHED);
        const request = new Request(this.recorder.nextSpanId(), endpoint, traceIdOf(headers));
        response.on('close', () => this.end(request, response.headersSent ? response.statusCode : 0));
        if (headers['content-length'] || headers['transfer-encoding']) {
            // A body's events come from the connection, which is older than the request.
            const emit = incoming.emit.bind(incoming) as (...event: unknown[]) => boolean;
            incoming.emit = (...event: unknown[]) => this.resume(request, () => emit(...event));
        }
        return request;
    }

    /** Runs the first of a request's work. */
    serve<T>(request: Request, response: ServerResponse, work: () => T): T {
        let returned = false;
        this.failed = undefined;
        try {
            const result = this.context.run(request, work);
            returned = true;
            return result;
        } finally {
            this.failed = returned ? undefined : request;
            if (!response.writableEnded && !request.ended) {
                this.open.add(request);
            }
        }
    }

    resume<T>(request: Request, work: () => T): T {
        const inside = this.context.current().request === request.request;
        return inside || !this.recorder.recording ? work() : this.context.run(request, work);
    }

    /** The request from which an exception has just escaped. */
    takeFailed(): Request | undefined {
        const { failed } = this;
        this.failed = undefined;
        return failed?.ended ? undefined : failed;
    }

    setRoute(request: Request, route: string): void {
        request.endpoint = this.endpoint(request.endpoint.method, route);
        request.request.labels = request.withTrace(request.endpoint.labels);
    }

    private end(request: Request, status: number): void {
        const { endpoint, failure } = request;
        const nowMs = this.context.settle();
        [request.ended, request.failure] = [true, undefined];
        if (this.open.delete(request)) {
            this.noteWaiting(request, nowMs);
        }
        if (this.recorder.recording) {
            endpoint.count++;
        }
        const attributes = request.withTrace(endpoint.spanAttributes(status));
        this.recorder.record(batch => batch.addSpan(
            request, nowMs - request.startMs, true,
            failure ? [...attributes, ['error', typeNameOf(failure.error)]] : attributes), ONE_SPAN);
        if (failure && status >= 500 && this.exceptions) {
            this.recorder.reportException(failure.error, false, false,
                                          { labels: [['method', endpoint.method]], request: request.request });
        }
    }

    private noteWaiting(request: Request, nowMs: number): void {
        const waitingMs = nowMs - request.startMs - request.request.runningMs - request.waitedMs;
        if (waitingMs <= 0) {
            return;
        }
        request.waitedMs += waitingMs;
        if (waitingMs >= OWN_WAIT_MS_MIN && this.ownWaits++ < OWN_WAITS_MAX) {
            this.recorder.recordAlways(batch => addWaiting(batch, request.name, waitingMs,
                                                           sampleLabels(request, roleLabels()), request.id));
        } else if (this.recorder.recording) {
            request.endpoint.waitingMs += waitingMs;
        }
    }

    /** Records the counts, and the waiting so far, also of requests that go on. */
    drain(): void {
        const nowMs = this.context.settle();
        this.open.forEach(request => this.noteWaiting(request, nowMs));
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

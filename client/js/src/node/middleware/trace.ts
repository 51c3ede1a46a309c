import type { IncomingHttpHeaders } from 'node:http';

// Where OpenTelemetry's API keeps its state, so that all copies of it in a program agree.
const API = Symbol.for('opentelemetry.js.api.1');
const SPAN = Symbol.for('OpenTelemetry Context Key SPAN');

const TRACE_ID = /^(?!0{32})[0-9a-f]{32}$/;
const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-|$)/;

interface Api {
    context?: { active(): { getValue(key: symbol): { spanContext(): { traceId: string } } | undefined } };
}

/** Of the header, or else of OpenTelemetry's active span. '' if neither has a valid one. */
export function traceIdOf({ traceparent }: IncomingHttpHeaders): string {
    const sent = typeof traceparent === 'string' && TRACEPARENT.exec(traceparent)?.[1];
    if (sent) {
        return sent;
    }
    const active = (globalThis as { [API]?: Api })[API]?.context?.active().getValue(SPAN)?.spanContext().traceId;
    return active && TRACE_ID.test(active) ? active : '';
}

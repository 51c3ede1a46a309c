// Holds the spans of ended requests as numbers, to encode many at once: one at a time, each would find the encoder's
// code and tables gone from the processor's caches.

import type { Attributes, SpanRecord } from '../../core/batch.js';
import type { Counts } from '../../core/counts.js';
import type { Recorder } from '../../core/recorder.js';

const SPANS_MAX = 1024;
const NUMBERS = 3;
const ONE_SPAN: Counts = [0, 1, 0];

/** What spans can have in common. */
export interface SpanKind {
    name: string;
    attributes: Attributes;
}

export class EndedSpans {
    private readonly numbers = new Float64Array(NUMBERS * SPANS_MAX);
    private readonly kinds: SpanKind[] = [];
    private count = 0;

    constructor(private readonly recorder: Recorder) {}

    /** An interrupt may call record(), but comes only at a call or a loop. */
    add(kind: SpanKind, id: number, startMs: number, wallMs: number): void {
        const index = this.count++;
        this.kinds[index] = kind;
        this.numbers[NUMBERS * index] = id;
        this.numbers[NUMBERS * index + 1] = startMs;
        this.numbers[NUMBERS * index + 2] = wallMs;
        if (this.count === SPANS_MAX) {
            this.record();
        }
    }

    record(): void {
        this.recorder.recordAlways(batch => {
            const { numbers, kinds, count } = this;
            const span: SpanRecord = { name: '', id: 0, parentId: 0, depth: 0, startMs: 0, childrenMs: 0 };
            this.count = 0;
            for (let index = 0; index < count; index++) {
                if (this.recorder.admit(ONE_SPAN)) {
                    const { name, attributes } = kinds[index]!;
                    span.name = name;
                    span.id = numbers[NUMBERS * index]!;
                    span.startMs = numbers[NUMBERS * index + 1]!;
                    batch.addSpan(span, numbers[NUMBERS * index + 2]!, true, attributes);
                }
            }
        });
    }
}

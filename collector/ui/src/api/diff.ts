/* The replies of /v1/diff and /v1/diff/flame. */
import type { Code, Coverage, SampleAnswer } from './replies';

export interface Change {
    base_value: number;
    value: number;
    change: number;
    low: number | null;
    high: number | null;
    /** With `total`, the figures include what the function calls. */
    scope?: 'self' | 'total';
    /** The function whose cost in the baseline it has taken over. */
    moved_from?: string | null;
    spike?: boolean;
    finding: 'regressed' | 'improved' | 'displaced' | 'moved' | 'none';
}

export interface Side {
    from: string;
    until: string;
    /** The time that its uploads cover. */
    seconds: number;
    total: number;
    instances: number;
    uploads: number;
    coverage: Coverage;
}

export interface Diff extends SampleAnswer {
    per: 'share' | 'instance_second' | 'counter';
    counter: string | null;
    confidence: number;
    verdict: 'regressed' | 'improved' | 'unchanged' | 'too_little_data';
    reason: string;
    notes: string[];
    overall: Change;
    base: Side;
    candidate: Side;
    function_count: number;
    functions: (Code & Change)[];
}

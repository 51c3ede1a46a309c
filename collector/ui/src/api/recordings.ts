/* The replies of /v1/recordings. References are numbers that count from 1. */
import type { Answer, Coverage, Labels, Losses } from './replies';

export interface Attribute {
    key: string;
    value: string | number | boolean | null;
    unit?: string;
}

export interface Row {
    time_ns?: number;
    duration_ns?: number;
    track?: number;
    name?: string;
    attributes?: Attribute[];
}

export interface Track extends Row {
    number: number;
    kind: 'thread' | 'process' | 'lane';
    parent?: number;
    process_id?: number;
    thread_id?: number;
    main?: boolean;
}

export interface SampleRow extends Row {
    stack?: number;
    values: Record<string, number>;
}

export interface SpanRow extends Row {
    lane?: number;
    self_wall_ns?: number;
    cpu_ns?: number;
    allocated_bytes?: number;
    category?: string;
    cut?: boolean;
}

export interface RenderFrameRow extends Row {
    lane?: number;
    work_ns?: number;
    budget_ns?: number;
    cpu_ns?: number;
    causes?: Attribute[];
}

export interface HolderStateRow extends Row {
    wait: number;
}

export interface WaitRow extends Row {
    number: number;
    waiter_method?: string;
    waiter_stack?: number;
    holder_method?: string;
    holder_stack?: number;
    holder_track?: number;
}

export interface PointRow extends Row {
    kind: string;
    amount?: number;
    level?: number | null;
}
export interface CrashRow extends Row {
    message?: string;
    stack?: number;
}

export interface Tables {
    samples?: SampleRow[];
    spans?: SpanRow[];
    render_frames?: RenderFrameRow[];
    pauses?: Row[];
    waits?: WaitRow[];
    holder_states?: HolderStateRow[];
    points?: PointRow[];
    crashes?: CrashRow[];
    blind_spots?: Row[];
    stacks: { parent?: number; code_frame: number }[];
    code_frames: { name: string }[];
}

export interface Header {
    id: string;
    service_name: string;
    labels: Labels;
    format: string;
    file_name: string | null;
    start: string;
    arrival: string;
    duration_ns: number;
    types: { name: string; unit: string; total?: number }[];
    tables: string[];
    losses: Losses;
}

/** Those that arrived in the range, but start outside it. */
export interface HiddenRecordings {
    count: number;
    first_start_ns: number;
    last_start_ns: number;
    latest: Header;
}

export interface Recordings extends Answer {
    recording_count: number;
    recordings: Header[];
    hidden?: HiddenRecordings;
}
export interface Recording extends Header {
    attributes: Attribute[];
    /** The recordings whose records it holds. */
    sources: string[];
    previous?: string;
    next?: string;
    /** Only in the timeline of a crash. */
    last_seconds?: object;
    tracks: Track[];
    timeline: Tables;
    coverage: Coverage;
}

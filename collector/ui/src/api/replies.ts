/* The members of query replies that the dashboard reads. schema/openapi.yaml has them all. */

export type Labels = Record<string, string>;

export interface Losses {
    dropped_samples: number;
    dropped_spans: number;
    dropped_other: number;
    paused_ns: number;
    repairs: number;
    skipped_records: number;
    left_out_uploads: number;
}

export interface Coverage extends Losses {
    complete: boolean;
    uploads: number;
    truncated_value: number | null;
    unsymbolized_value: number | null;
    unsampled_value: number | null;
    removed_until_ns?: number;
    pending_crashes: number;
    failed_crashes: number;
    unreadable: string[];
}

export interface Answer {
    from: string;
    until: string;
    coverage: Coverage;
}

export interface SampleType {
    type: string;
    name: string;
    unit: string;
    kind: 'amount' | 'level';
    profile: string;
}

export interface Types extends Answer {
    types: SampleType[];
}
export interface LabelNames extends Answer {
    labels: string[];
    label_count: number;
    attributes: string[];
    attribute_count: number;
}
export interface LabelValues extends Answer {
    values: string[];
    count: number;
}

export interface SampleAnswer extends Answer {
    type: string;
    unit: string;
    kind: 'amount' | 'level';
    cohort?: { intervals: number; selected_value: number; untimed_value: number };
}

/** A function. The place is given only where the name alone may not be unique. */
export interface Code {
    name: string;
    file?: string;
    line?: number;
    column?: number;
}
export interface Cost {
    self: number;
    total: number;
}

export interface Top extends SampleAnswer {
    total: number;
    function_count: number;
    functions: (Code & Cost)[];
    spread_uploads?: number;
}
export interface FlameNode extends Code, Cost {
    parent: number | null;
    cut_value: number;
    cut_nodes: number;
}
export interface Flame extends SampleAnswer {
    total: number;
    nodes: FlameNode[];
    cut: { nodes: number; value: number };
}
export interface Lines extends SampleAnswer, Cost {
    name: string | null;
    function_count: number;
    line_count: number;
    lines: ({ file: string; line: number | null; function_line?: number } & Cost)[];
}

export interface Stepped<Point> {
    step_ns: number;
    series: { labels: Labels; name?: string; points: (Point & { time: number })[] }[];
}

export interface Series extends SampleAnswer, Stepped<{ value: number; rate: number | null }> {
    series_count: number;
    timed: boolean;
}

export type Durations = Record<'p50_ns' | 'p90_ns' | 'p95_ns' | 'p99_ns' | 'max_ns', number | null>;

export interface BudgetCounts {
    over_budget: number;
    with_budget: number;
}

export interface FrameTotals extends BudgetCounts {
    count: number;
    unfinished: number;
    over_budget_share: number | null;
    budget_ns: number | null;
    sampled_over_budget: number;
    percentiles: { work: Durations };
}

export interface FrameCause {
    name: string;
    held?: string;
    count: number;
    over_budget: number;
    over_budget_share: number;
    mean_work_ns: number;
}

export interface Frames extends Answer, FrameTotals, Stepped<FrameTotals> {
    causes: FrameCause[];
    holders: FrameCause[];
    cause_count: number;
    holder_count: number;
    group_count?: number;
    groups?: (FrameTotals & { labels: Labels })[];
}

export interface NamedSpans {
    name: string;
    count: number;
    self_wall_ns: number | null;
    self_cpu_ns: number | null;
    percentiles: { wall: Durations };
}

export interface Spans extends Answer {
    count: number;
    sampled: number;
    self_wall_ns: number | null;
    name_count: number;
    spans: NamedSpans[];
}

export interface PauseTotals {
    count: number;
    total_ns: number | null;
    percentiles: { duration: Durations };
}
export interface Pauses extends Answer, PauseTotals {
    name_count: number;
    pauses: (PauseTotals & { name: string })[];
}

export interface Waits {
    count: number;
    blocked_ns: number | null;
    main_thread_blocked_ns: number;
}
export interface NamedWaits extends Waits {
    name: string;
}
export interface HolderActivity {
    name: string;
    count: number | null;
    duration_ns: number | null;
}

type WaitList = 'holder' | 'root_holder' | 'waiter' | 'lock' | 'chain' | 'holder_state' | 'kernel_function';

export interface Contention
    extends Answer,
        Waits,
        Stepped<Waits & { other_threads_blocked_ns: number }>,
        Record<`${WaitList}_count`, number> {
    chained: number;
    percentiles: { blocked: Durations };
    holders: NamedWaits[];
    root_holders: NamedWaits[];
    waiters: NamedWaits[];
    locks: NamedWaits[];
    chains: (Waits & { waiter: string; holders: string[] })[];
    holder_states: HolderActivity[];
    kernel_functions: HolderActivity[];
}

export interface Counters extends Answer {
    counters: { name: string; total: number }[];
}

export interface Receipt {
    id: string | null;
    format: string;
    duplicate: boolean | null;
    warnings: string[];
    about?: { service_name: string; start: string; duration_ns: number; types: string[]; since_process_start?: string };
}
export interface Session {
    tokens: boolean;
    /** Whom a proxy has signed in. */
    user?: string;
    tenant: string;
    scopes: string[];
}

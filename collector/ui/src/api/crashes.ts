/* The replies of /v1/crashes, /v1/releases and /v1/symbols. */
import type { Answer, Coverage, Labels, Stepped } from './replies';

export type GroupState = 'open' | 'resolved' | 'ignored';

export interface CrashGroup {
    id: string;
    state: GroupState;
    note: string | null;
    resolved_in: string | null;
    returned_ns: number | null;
    merged: { id: string; title: string }[];
    users: number;
    title: string;
    service_name: string;
    message: string | null;
    file: string | null;
    line: number | null;
    count: number;
    instances: number | null;
    first_seen_ns: number;
    last_seen_ns: number | null;
    releases: { version: string; count: number }[];
    first_release: string | null;
    new_in_release: boolean;
    needs_symbols: boolean;
    unreadable: boolean;
    latest_crash: string | null;
}

export interface CrashList extends Answer, Stepped<{ count: number }> {
    states: Record<GroupState, number>;
    count: number;
    unhandled: number;
    group_count: number;
    groups: CrashGroup[];
}
export interface Occurrence {
    id: string;
    time_ns: number;
    labels: Labels;
}
export interface GroupedException {
    name: string | null;
    role: string;
    counts: boolean;
    rule: string;
    message: string | null;
    code_frames: { counts_as: string }[];
}
export interface Grouping {
    rule: string;
    fingerprint: string | null;
    exceptions: GroupedException[];
}
export interface TagCounts {
    name: string;
    count: number;
    value_count: number;
    values: { value: string; count: number }[];
}
export interface GroupDetails extends CrashGroup, Answer {
    crashes: Occurrence[];
    grouping?: Grouping | null;
    tags: TagCounts[];
}

/** As an event has them. */
export type SentValues = Record<string, unknown> | null;

export interface Breadcrumb {
    time_ns: number | null;
    type: string | null;
    category: string | null;
    level: string | null;
    message: string | null;
    data: SentValues;
}

export interface ReleaseHealth {
    service_name: string;
    version: string | null;
    source: 'sessions' | 'instances';
    sessions: number;
    errored: number;
    abnormal: number;
    crashed: number;
    crash_free_sessions: number | null;
    users: number;
    crash_free_users: number | null;
}
export interface Health extends Answer {
    release_count: number;
    releases: ReleaseHealth[];
}

export interface CrashCodeFrame {
    function: string | null;
    scope: string | null;
    file: string | null;
    line: number | null;
    module: string | null;
    offset: string | null;
    inlined: boolean;
    trust: string | null;
    source: { first_line: number; lines: string[] } | null;
    variables: SentValues;
}

export interface CrashThread {
    name: string | null;
    thread_id: number | null;
    crashed: boolean;
    cause: boolean;
    truncated: boolean;
    code_frames: CrashCodeFrame[];
}

export interface CrashModule {
    name: string;
    build_id: string | null;
    has_symbols: boolean;
    on_stack: boolean;
}

export interface Crash extends Occurrence {
    group: { id: string; title: string };
    format: string;
    message: string | null;
    address: string | null;
    handled: boolean;
    unreadable: string | null;
    threads: CrashThread[];
    modules: CrashModule[];
    annotations: Record<string, unknown>;
    attachments: { number: number; name: string; size: number }[];
    breadcrumbs: Breadcrumb[];
    request: {
        method: string | null;
        url: string | null;
        headers: SentValues;
        env: SentValues;
        query_string: unknown;
        cookies: unknown;
        data: unknown;
    } | null;
    user: SentValues;
    contexts: SentValues;
    extra: SentValues;
    coverage: Coverage;
}

export interface MissingModule {
    name: string;
    build_id: string | null;
    debug_id: string | null;
    crashes: number;
    share: number;
}
export interface MissingSymbols {
    count: number;
    modules: MissingModule[];
}
export interface SymbolReceipt {
    result: string;
    warnings: string[];
}

/* The replies of /v1/crashes and /v1/symbols. */
import type { Answer, Coverage, Labels, Stepped } from './replies';

export interface CrashCounts extends Answer, Stepped<{ count: number; unhandled: number }> {
    count: number;
}

export interface CrashGroup {
    id: string;
    title: string;
    service_name: string;
    message: string | null;
    file: string | null;
    line: number | null;
    count: number;
    instances: number;
    first_seen_ns: number;
    last_seen_ns: number;
    releases: { version: string; count: number }[];
    first_release: string | null;
    new_in_release: boolean;
    needs_symbols: boolean;
    unreadable: boolean;
    latest_crash: string;
}

export interface CrashList extends Answer {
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
export interface GroupDetails extends CrashGroup {
    crashes: Occurrence[];
}

export interface CrashCodeFrame {
    function: string | null;
    file: string | null;
    line: number | null;
    module: string | null;
    offset: string | null;
    inlined: boolean;
    trust: string | null;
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

export type FindingState = 'open' | 'over' | 'muted';

export interface Finding {
    id: string;
    kind: 'regression' | 'leak' | 'stutter' | 'new_crash' | 'crash_returned' | 'crash_spike';
    state: FindingState;
    service_name: string;
    title: string;
    link: string;
    cost: { cores: number; bytes: number; bytes_per_second: number; count: number };
    since_ns: number;
    over_ns: number | null;
}

export interface Findings {
    finding_count: number;
    findings: Finding[];
    states: Record<FindingState, number>;
}

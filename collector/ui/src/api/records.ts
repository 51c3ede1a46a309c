/* The reply of /v1/records. */
import type { Answer, HolderActivity, Labels } from './replies';

export interface ListedRecord {
    kind: 'span' | 'mark' | 'pause' | 'wait' | 'render_frame';
    name: string;
    time: string;
    duration_ns: number | null;
    thread: string;
    detail: string;
    recording: string;
    labels: Labels;
}

export interface ListedRenderFrame extends ListedRecord {
    budget_ns: number | null;
}

export interface ListedWait extends ListedRecord {
    waiter: string;
    holder: string;
    holder_thread: string;
    holder_states: (HolderActivity & { kernel_function: boolean })[];
}

export interface Records<Kind extends ListedRecord = ListedRecord> extends Answer {
    record_count: number;
    records: Kind[];
}

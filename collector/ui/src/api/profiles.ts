/* The replies of /v1/breakdown and /v1/heatmap. */
import type { Labels, SampleAnswer } from './replies';

export interface Breakdown extends SampleAnswer {
    group_count: number;
    groups: { labels: Labels; total: number }[];
}

export interface Heat extends SampleAnswer {
    timed: boolean;
    /** The start of the first column, in Unix seconds. */
    time: number;
    column_ns: number;
    cell_ns: number;
    max: number;
    columns: number[][];
}

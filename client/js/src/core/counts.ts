/** How many records of each kind a batch holds, or were dropped. */
export type Counts = readonly [samples: number, spans: number, other: number];

export const NONE: Counts = [0, 0, 0];

export function plus(left: Counts, right: Counts, sign = 1): Counts {
    return [left[0] + sign * right[0], left[1] + sign * right[1], left[2] + sign * right[2]];
}

export function any(counts: Counts): boolean {
    return counts.some(Boolean);
}

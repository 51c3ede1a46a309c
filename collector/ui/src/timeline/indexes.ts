/* Searches that keep a drawing's cost independent of the number of records. */

/** The first position from `low` on whose value is above the bound. The values are in order. */
export function firstAbove(values: ArrayLike<number>, bound: number, low = 0): number {
    for (let high = values.length; low < high; ) {
        const middle = (low + high) >>> 1;
        if (values[middle]! > bound) high = middle;
        else low = middle + 1;
    }
    return low;
}

/** A segment tree of values, each -Infinity until it is set. */
export class Peaks {
    private readonly leaves: number;
    private readonly peaks: Float64Array;

    constructor(count: number) {
        this.leaves = 2 ** Math.ceil(Math.log2(count || 1));
        this.peaks = new Float64Array(2 * this.leaves).fill(-Infinity);
    }

    set(position: number, value: number): void {
        let node = this.leaves + position;
        for (this.peaks[node] = value; (node >>= 1); ) {
            this.peaks[node] = Math.max(this.peaks[2 * node]!, this.peaks[2 * node + 1]!);
        }
    }

    /** The first position whose value is at least this, or undefined. */
    firstReaching(value: number): number | undefined {
        return this.peaks[1]! >= value ? this.descend(1, value) : undefined;
    }

    /** The position of the greatest value in a range that is not empty and does not include its end. */
    highest(start: number, end: number): number {
        let best = this.leaves + start;
        const consider = (node: number) => (best = this.peaks[node]! > this.peaks[best]! ? node : best);
        for (let low = best, high = this.leaves + end; low < high; low >>= 1, high >>= 1) {
            if (low & 1) consider(low++);
            if (high & 1) consider(--high);
        }
        return this.descend(best, this.peaks[best]!);
    }

    private descend(node: number, value: number): number {
        while (node < this.leaves) node = 2 * node + Number(this.peaks[2 * node]! < value);
        return node - this.leaves;
    }
}

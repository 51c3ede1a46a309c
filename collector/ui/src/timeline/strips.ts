/* A timeline is a list of bands, and a band is a few strips: rows of items in order of time. */
import type { ListedRecord } from '../api/records';
import type { Format } from '../format/units';
import type { Fact } from '../parts/panel';
import { Peaks } from './indexes';

/** Nanoseconds after the recording's start. */
export type Interval = [start: number, end: number];

export interface Item {
    start: number;
    end: number;
    name: string;
    /** By default it follows from the name. */
    tone?: 'good' | 'bad' | 'muted';
    /** A bar's height, and the limit that it is held against. */
    value?: number;
    limit?: number;
    describe: () => Fact[];
}

export interface Strip {
    /** Boxes never overlap. Bars have heights. A density shows how many items each moment has. */
    kind: 'boxes' | 'bars' | 'density';
    height: number;
    items: Item[];
    starts: Float64Array;
    /** For bars. */
    scale?: { peaks: Peaks; least: number; most: number };
}

export interface Band {
    title: string;
    note?: string;
    /** Of its records, if they can be listed. */
    kind?: ListedRecord['kind'];
    /** A heading has none. */
    strips: Strip[];
    /** Whether only its first strip shows at first. */
    folded?: boolean;
}

const HEIGHTS = { boxes: 18, bars: 44, density: 26 };

const byTime = (a: Item, b: Item) => a.start - b.start || b.end - a.end;

export function stripOf(kind: Strip['kind'], items: Item[]): Strip {
    items.sort(byTime);
    return { kind, height: HEIGHTS[kind], items, starts: Float64Array.from(items, item => item.start) };
}

/** Puts each item on the first strip that is free, which for nested items is their depth. */
export function boxBand(title: string, items: Item[]): Band {
    const rows: Item[][] = [];
    const negatedEnds = new Peaks(items.length);
    for (const item of items.sort(byTime)) {
        const row = negatedEnds.firstReaching(-item.start) ?? rows.push([]) - 1;
        rows[row]!.push(item);
        negatedEnds.set(row, -item.end);
    }
    return { title, strips: rows.map(row => stripOf('boxes', row)), folded: rows.length > 16 };
}

export function barBand(title: string, items: Item[], format: Format): Band {
    const strip = stripOf('bars', items);
    const scale = { peaks: new Peaks(items.length), least: 0, most: 0 };
    let limit = 0;
    items.forEach((item, position) => {
        scale.peaks.set(position, item.value!);
        scale.least = Math.min(scale.least, item.value!);
        scale.most = Math.max(scale.most, item.value!);
        limit = Math.max(limit, item.limit ?? 0);
    });
    const note = `up to ${format(scale.most)}`;
    // One stall must not flatten all the other bars and their limit.
    if (limit) scale.most = Math.min(Math.max(scale.most, 1.2 * limit), 4 * limit);
    return { title, note, strips: items.length ? [{ ...strip, scale }] : [] };
}

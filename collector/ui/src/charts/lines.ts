/* From the series of replies to what a chart draws. */
import type { Answer, Labels, Series, Stepped } from '../api/replies';
import { groupTitle } from '../format/names';
import { fixedSeconds, secondsOf } from '../format/time';
import { formatFor, rateFormatFor, type Format } from '../format/units';
import type { Place } from '../state/place';

export type Extent = [from: number, until: number];

/** An end that the address does not fix is NaN. */
export const fixedRange = ({ from = 'now-1h', until = 'now' }: Place): Extent => [
    fixedSeconds(from),
    fixedSeconds(until),
];

export interface Line {
    name: string;
    labels: Labels;
    stepSeconds: number;
    /** In order of time, which is the step's start. A step without data has no point. */
    points: [time: number, value: number][];
    /** A variable of the theme. By default, the next of the series colours. */
    colour?: string;
}

export function linesOf<Point>(reply: Stepped<Point>, read: (point: Point) => number | null, whole?: string): Line[] {
    return reply.series.map(({ labels, points }) => ({
        name: groupTitle(labels, whole),
        labels,
        stepSeconds: reply.step_ns / 1e9,
        points: points.flatMap((point): [number, number][] =>
            read(point) === null ? [] : [[point.time, read(point)!]],
        ),
    }));
}

/** Amounts are drawn per second, and levels as they are. */
export const sampleLines = (reply: Series, whole?: string): Line[] =>
    linesOf(reply, point => point.rate ?? point.value, whole);

export const sampleFormat = (reply: Series): Format =>
    reply.kind === 'level' ? formatFor(reply.unit) : rateFormatFor(reply.type, reply.unit);

/** The time axis. It leaves out the time before the first data, but shows a silence after the last, which may be news,
 * unless the data would then be too narrow to read. */
export function extentOf(range: Answer, lines: Line[]): Extent {
    const [from, until] = [secondsOf(range.from), secondsOf(range.until)];
    const drawn = lines.filter(({ points }) => points.length);
    if (!drawn.length) return [from || until - 3600, until];
    const first = Math.max(from, Math.min(...drawn.map(({ points }) => points[0]![0])));
    const last = Math.max(...drawn.map(({ points, stepSeconds }) => points.at(-1)![0] + stepSeconds));
    return [first, last - first < (until - first) / 5 ? last : until];
}

export const seriesColour = (position: number): string => `series-${position % 8}`;

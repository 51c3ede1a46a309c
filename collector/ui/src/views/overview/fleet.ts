/* Gathers each service's CPU, memory, render frames and crashes for the overview. */
import { asError, get, type Parameters } from '../../api/client';
import type { CrashCounts } from '../../api/crashes';
import type {
    Answer,
    BudgetCounts,
    Frames,
    FrameTotals,
    Gauges,
    LabelValues,
    Series,
    Stepped,
    Types,
} from '../../api/replies';
import { extentOf, inWiderSteps, linesOf, sampleLines, seriesColour, type Extent, type Line } from '../../charts/lines';
import { secondsOf } from '../../format/time';

export type Measure = 'cpu' | 'memory' | 'slow' | 'crashes';

export interface Service extends Partial<Record<Measure, Line>> {
    name: string;
    frames?: FrameTotals;
    /** False if its memory is a gauge, which has no stacks to explore. */
    hasHeapProfile: boolean;
}

export interface Fleet {
    services: Service[];
    extent: Extent;
    answers: Answer[];
    /** One query that fails does not hide the other measures. */
    failures: Partial<Record<Measure, Error>>;
}

const MEMORY_GAUGE = /(^|[._])(rss|resident|memory|heap_?used)([._]bytes)?$/i;
const SHARE_STEP_MIN_SECONDS = 5;
const FINE_SERVICES_MAX = 100;
const FLEET_POINTS_MAX = 24000;
const STEPS_MIN = 12;

export const sumOf = (line: Line | undefined): number => line?.points.reduce((sum, [, value]) => sum + value, 0) ?? 0;
export const meanOf = (line: Line | undefined): number | null =>
    line?.points.length ? sumOf(line) / line.points.length : null;

/** A share of a handful of render frames is mostly noise, so its steps are not short, and a first or last step that is
 * nearly empty is left out. */
function slowShareLines(frames: Frames, extent: Extent): Line[] {
    const sums = (member: keyof BudgetCounts) =>
        linesOf(frames, point => (point.with_budget ? point[member] : null)).map(line =>
            inWiderSteps(line, extent, SHARE_STEP_MIN_SECONDS),
        );
    const wholes = sums('with_budget');
    return sums('over_budget').map((line, i) => {
        const counts = wholes[i]!.points.map(([, whole]) => whole);
        const isSliver = (k: number) => (k === 0 || k === counts.length - 1) && counts[k]! < Math.max(...counts) / 10;
        return {
            ...line,
            points: line.points.flatMap(([time, slow], k) => (isSliver(k) ? [] : [[time, slow / counts[k]!]])),
        };
    });
}

/** A timeline's points are large, so a large fleet gets fewer of them than the collector would choose. */
function timelineStep({ values, from, until }: LabelValues): string {
    if (values.length <= FINE_SERVICES_MAX || !secondsOf(from)) return 'auto';
    const steps = Math.max(STEPS_MIN, FLEET_POINTS_MAX / values.length);
    return `${Math.max(1, Math.ceil((secondsOf(until) - secondsOf(from)) / steps / 60))}m`;
}

/** Where several lines have one name, the first stands for it. */
const byName = (lines: Line[]) => new Map(lines.map((line): [string, Line] => [line.name, line]).reverse());

export async function loadFleet(selection: Parameters, signal: AbortSignal): Promise<Fleet> {
    const failures: Fleet['failures'] = {};
    const byService = <Reply>(measure: Measure, path: string, parameters: Parameters): Promise<Reply[]> =>
        get<Reply>(path, { ...selection, group_by: 'service_name', ...parameters }, signal).then(
            reply => [reply],
            thrown => {
                failures[measure] = asError(thrown);
                return [];
            },
        );
    const types = get<Types>('types', selection, signal);
    // Uploads may spell one measure in several ways, each of which is a query of its own.
    const sampled = async (measure: Measure, name: string, unit: string) => {
        const spellings = (await types).types.filter(type => type.name === name && type.unit === unit);
        return (await Promise.all(spellings.map(({ type }) => byService<Series>(measure, 'series', { type })))).flat();
    };
    const listed = get<LabelValues>('labels/service_name/values', { ...selection, limit: 0 }, signal);
    const stepped = async <Reply>(measure: Measure, path: string, limit: number) =>
        byService<Reply>(measure, path, { step: timelineStep(await listed), limit });
    const [names, cpu, heap, gauges, frames, crashes] = await Promise.all([
        listed,
        sampled('cpu', 'cpu', 'nanoseconds'),
        sampled('memory', 'inuse_space', 'bytes'),
        stepped<Gauges>('memory', 'gauges', 0),
        stepped<Frames>('slow', 'frames', 1),
        byService<CrashCounts>('crashes', 'crashes/counts', { step: 'auto', limit: 1 }),
    ]);

    const heapLines = heap.flatMap(reply => sampleLines(reply));
    const gaugeLines = gauges.flatMap(reply =>
        linesOf(
            { ...reply, series: reply.series.filter(({ name }) => MEMORY_GAUGE.test(name ?? '')) },
            ({ value }) => value,
        ),
    );
    const cpuLines = cpu.flatMap(reply => linesOf(reply, ({ rate }) => (rate ?? 0) / 1e9));
    const countLines = (replies: Stepped<{ count: number }>[]) =>
        replies.flatMap(reply => linesOf(reply, ({ count }) => count));
    const extent = extentOf(names, [...cpuLines, ...heapLines, ...gaugeLines, ...countLines([...frames, ...crashes])]);
    const lines: Record<Measure, Map<string, Line>> = {
        cpu: byName(cpuLines),
        memory: byName([...heapLines, ...gaugeLines]),
        slow: byName(frames.flatMap(reply => slowShareLines(reply, extent))),
        crashes: byName(countLines(crashes).map(line => inWiderSteps(line, extent))),
    };
    const frameTotals = new Map(frames[0]?.groups?.map(group => [group.labels.service_name, group]));
    const withHeapProfile = byName(heapLines);
    const services = names.values.map((name, position): Service => {
        const lineOf = (measure: Measure) => {
            const line = lines[measure].get(name);
            return line?.points.length ? { ...line, colour: seriesColour(position) } : undefined;
        };
        return {
            name,
            cpu: lineOf('cpu'),
            memory: lineOf('memory'),
            slow: lineOf('slow'),
            crashes: lineOf('crashes'),
            frames: frameTotals.get(name),
            hasHeapProfile: withHeapProfile.has(name),
        };
    });
    return { services, extent, answers: [...cpu, ...heap, ...frames, ...crashes], failures };
}

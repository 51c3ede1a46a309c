/* Gathers each service's CPU, memory, render frames and crashes for the overview. */
import { get, type Parameters } from '../api/client';
import type { CrashCounts } from '../api/crashes';
import type { Answer, Frames, FrameTotals, Gauges, LabelValues, Series, Types } from '../api/replies';
import { extentOf, linesOf, sampleLines, seriesColour, type Extent, type Line } from '../charts/lines';

export type Measure = 'cpu' | 'memory' | 'slow' | 'crashes';

export interface Service extends Partial<Record<Measure, Line>> {
    name: string;
    frames?: FrameTotals;
    /** False if its memory is a gauge, which has no stacks to explore. */
    hasHeapProfile: boolean;
}

export interface Fleet { services: Service[]; extent: Extent; answers: Answer[] }

const MEMORY_GAUGE = /(^|[._])(rss|resident|memory|heap_?used)([._]bytes)?$/i;
const DISTINCT_COLOURS = 8;

export const sumOf = (line: Line | undefined): number => line?.points.reduce((sum, [, value]) => sum + value, 0) ?? 0;
export const meanOf = (line: Line | undefined): number | null =>
    line?.points.length ? sumOf(line) / line.points.length : null;

export async function loadFleet(selection: Parameters, signal: AbortSignal): Promise<Fleet> {
    const byService = <Reply>(path: string, parameters: Parameters) =>
        get<Reply>(path, { ...selection, group_by: 'service_name', ...parameters }, signal);
    const types = get<Types>('types', selection, signal);
    // Uploads may spell one measure in several ways, each of which is a query of its own.
    const sampled = async (name: string, unit: string) => Promise.all((await types).types
        .filter(type => type.name === name && type.unit === unit).map(({ type }) => byService<Series>('series', { type })));
    const [names, cpu, heap, gauges, frames, crashes] = await Promise.all([
        get<LabelValues>('labels/service_name/values', { ...selection, limit: 0 }, signal),
        sampled('cpu', 'nanoseconds'),
        sampled('inuse_space', 'bytes'),
        byService<Gauges>('gauges', { limit: 0 }),
        byService<Frames>('frames', { step: 'auto', limit: 1 }),
        byService<CrashCounts>('crashes/counts', { step: 'auto', limit: 1 }),
    ]);

    const heapLines = heap.flatMap(reply => sampleLines(reply));
    const memoryGauges = { ...gauges, series: gauges.series.filter(({ name }) => MEMORY_GAUGE.test(name ?? '')) };
    const lines: Record<Measure, Line[]> = {
        cpu: cpu.flatMap(reply => linesOf(reply, ({ rate }) => (rate ?? 0) / 1e9)),
        memory: [...heapLines, ...linesOf(memoryGauges, ({ value }) => value)],
        slow: linesOf(frames, point => point.with_budget ? point.over_budget / point.with_budget : null),
        crashes: linesOf(crashes, ({ count }) => count),
    };
    const services = names.values.map((name, position): Service => {
        const colour = names.values.length <= DISTINCT_COLOURS ? seriesColour(position) : undefined;
        const lineOf = (measure: Measure) => {
            const line = lines[measure].find(candidate => candidate.name === name);
            return line?.points.length ? { ...line, colour } : undefined;
        };
        return { name, cpu: lineOf('cpu'), memory: lineOf('memory'), slow: lineOf('slow'), crashes: lineOf('crashes'),
                 frames: frames.groups?.find(({ labels }) => labels.service_name === name),
                 hasHeapProfile: heapLines.some(line => line.name === name) };
    });
    return { services, extent: extentOf(names, Object.values(lines).flat()), answers: [...cpu, ...heap, frames, crashes] };
}

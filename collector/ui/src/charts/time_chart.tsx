/* Values over time. Dragging across the chart makes that the page's time range, and asks why (why.tsx). */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';

import { moment } from '../format/time';
import type { Format } from '../format/units';
import { useSize } from '../parts/canvas';
import { LongName } from '../parts/long_name';
import { Tooltip } from '../parts/tooltip';
import { change, type Place } from '../state/place';
import { themeValue, useTheme } from '../state/theme';
import { labelSpace, timeLabels } from './axis';
import { seriesColour, type Extent, type Line } from './lines';
import { ReleaseMarks, useReleaseMarks } from './release_marks';
import './charts.css';

interface Props {
    label: string;
    lines: Line[];
    extent: Extent;
    format: Format;
    /** For what happened in each step: bars, stacked, on an axis of whole numbers. */
    bars?: boolean;
    /** For values that spread over several powers of ten. They must be above zero. */
    logarithmic?: boolean;
    /** A limit to draw across the chart. */
    limit?: { value: number; name: string };
    /** The sample type that explains it, or one of why.tsx's subjects. By default, the most telling type. */
    why?: string;
    /** What else a brush puts in the address. */
    keep?: Place;
    onPick?: (line: Line) => void;
}

type Column = (number | null | undefined)[];

/** Around the plot, in pixels. */
const MARGIN = { left: 78, right: 36 };
const RELEASE_REACH_PIXELS = 6;
const UPLOAD_DELAY_SECONDS = 10;
const BINARY_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);
const WHOLE_STEPS = Array.from({ length: 19 }, (_, power) => [1, 2, 5].map(digit => digit * 10 ** power)).flat();

const colourOf = (line: Line, position: number) => line.colour ?? seriesColour(position);

/** One time column for all lines, with each point at the middle of its step. A null breaks a line where steps are
 * missing; an undefined is only a time that belongs to another line. */
function align(lines: Line[], [from, until]: Extent): [number[], ...Column[]] {
    const tables = lines.map(({ points, stepSeconds }) => {
        const values = new Map<number, number | null>();
        points.forEach(([time, value], i) => {
            values.set((Math.max(from, time) + Math.min(until, time + stepSeconds)) / 2, value);
            if ((points[i + 1]?.[0] ?? time) - time > 2.5 * stepSeconds) values.set(time + 1.5 * stepSeconds, null);
        });
        return values;
    });
    const times = [...new Set(tables.flatMap(values => [...values.keys()]))].sort((a, b) => a - b);
    return [times, ...tables.map(values => times.map(time => values.get(time)))];
}

function powersOfTen(_plot: uPlot, _axis: number, least: number, most: number): number[] {
    return Array.from({ length: Math.floor(Math.log10(most / least)) + 1 }, (_, power) => least * 10 ** power);
}

function drawBars(plot: uPlot, lines: Line[], columns: Column[]): void {
    const { ctx: context, bbox: box } = plot;
    const stacked = plot.data[0].map(() => 0);
    lines.forEach((line, position) => {
        context.fillStyle = themeValue(colourOf(line, position));
        const step = plot.valToPos(line.stepSeconds, 'x', true) - plot.valToPos(0, 'x', true);
        const width = Math.min(Math.max(step * 0.8, 3 * devicePixelRatio), 24 * devicePixelRatio);
        columns[position]!.forEach((value, i) => {
            if (!value) return;
            const [bottom, top] = [stacked[i]!, (stacked[i]! += value)].map(sum => plot.valToPos(sum, 'y', true));
            const left = Math.min(plot.valToPos(plot.data[0][i]!, 'x', true) - width / 2, box.left + box.width - width);
            context.fillRect(Math.max(left, box.left), top!, width, bottom! - top!);
        });
    });
}

function drawLimit(plot: uPlot, value: number): void {
    const { ctx: context, bbox: box } = plot;
    context.fillStyle = themeValue('text');
    for (let x = 0; x < box.width; x += 8 * devicePixelRatio) {
        context.fillRect(box.left + x, plot.valToPos(value, 'y', true), 4 * devicePixelRatio, devicePixelRatio);
    }
}

/** The time of the last point whose uploads have all arrived, if any come after it. */
function settledUntil({ lines, extent }: Props): number {
    const arrived = Date.now() / 1000 - UPLOAD_DELAY_SECONDS;
    const step = lines[0]?.stepSeconds;
    return step && extent[1] > arrived ? (Math.floor(arrived / step) - 0.5) * step : arrived;
}

/** Pales the latest steps. Their uploads may still be on the way, and the dip would pass for a real one. */
function veilLatest(plot: uPlot, from: number): void {
    const { ctx: context, bbox: box } = plot;
    const left = Math.max(box.left, plot.valToPos(from, 'x', true));
    context.fillStyle = `${themeValue('surface')}99`;
    context.fillRect(left, 0, Math.max(0, box.left + box.width + devicePixelRatio - left), box.top + box.height);
}

function brush(plot: uPlot, { why = 'samples:', keep }: Props): void {
    const { left, width } = plot.select;
    if (width < 4) return;
    const [from, until] = [plot.posToVal(left, 'x'), plot.posToVal(left + width, 'x')];
    const digits = until - from > 20 ? 0 : 3;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    change({ ...keep, from: from.toFixed(digits), until: until.toFixed(digits), live: '', why });
}

function plotOptions(
    { lines, extent, format, bars, limit, logarithmic }: Props,
    columns: Column[],
): Partial<uPlot.Options> {
    const axis = { stroke: themeValue('faint'), font: `11px ${themeValue('font')}`, ticks: { show: false } };
    const grid = { stroke: themeValue('line'), width: 1 };
    const tallestStack = bars
        ? Math.max(0, ...(columns[0] ?? []).map((_, i) => columns.reduce((sum, column) => sum + (column[i] ?? 0), 0)))
        : 0;
    const top = (most: number) => Math.max(most, tallestStack, limit?.value ?? 0) * 1.1 || 1;
    return {
        legend: { show: false },
        padding: [8, MARGIN.right, 0, 0],
        cursor: { y: false, drag: { x: true, y: false, setScale: false }, points: { show: bars ? false : undefined } },
        scales: {
            x: { range: extent },
            y: logarithmic
                ? { distr: 3, range: (_, least, most) => [10 ** Math.floor(Math.log10(least || 1)), 1.5 * top(most)] }
                : { range: (_, least, most) => [Math.min(0, least), top(most)] },
        },
        axes: [
            {
                ...axis,
                grid: { show: false },
                size: 24,
                gap: 6,
                space: (_plot, _axis, from, until, width) => labelSpace(from, until, width),
                values: (_plot, ticks, _axis, _space, step) => timeLabels(ticks, step),
            },
            {
                ...axis,
                grid,
                size: MARGIN.left,
                space: 28,
                values: (_, ticks) => ticks.map(tick => (tick ? format(tick) : '0')),
                ...(logarithmic ? { splits: powersOfTen, filter: (_, ticks) => ticks } : {}),
                ...(bars ? { incrs: WHOLE_STEPS } : /iB/.test(format(2 ** 20)) ? { incrs: BINARY_STEPS } : {}),
            },
        ],
        series: [
            {},
            ...lines.map((line, position): uPlot.Series => {
                const colour = themeValue(colourOf(line, position));
                if (bars) return { paths: () => null, points: { show: false } };
                const column = columns[position]!;
                const known = column.flatMap((value, i) => (value === undefined ? [] : [i]));
                const lone = known.filter(
                    (i, k) =>
                        column[i] !== null && column[known[k - 1] ?? -1] == null && column[known[k + 1] ?? -1] == null,
                );
                return {
                    stroke: colour,
                    width: 1.5,
                    fill: lines.length === 1 ? `${colour}22` : undefined,
                    points: { show: false, filter: lone, size: 5, fill: colour },
                };
            }),
        ],
    };
}

export function TimeChart(props: Props) {
    const { label, lines, extent, format, bars, limit, onPick } = props;
    const box = useRef<HTMLDivElement>(null);
    const size = useSize(box);
    const theme = useTheme();
    const [pointed, setPointed] = useState<{ index: number; along: number; x: number; y: number }>();
    const latest = useRef(props);
    latest.current = props;
    const marks = useReleaseMarks(extent);
    const content = JSON.stringify([lines, extent, limit]);
    const [times, ...columns] = useMemo(() => align(lines, extent), [content]);

    useLayoutEffect(() => {
        if (!size.width) return undefined;
        const point = ({ cursor, over }: uPlot) => {
            const { left, top } = over.getBoundingClientRect();
            setPointed(
                cursor.idx == null
                    ? undefined
                    : { index: cursor.idx, along: cursor.left!, x: left + cursor.left!, y: top + cursor.top! },
            );
        };
        const draw = (plot: uPlot) => {
            if (bars) drawBars(plot, lines, columns);
            if (!bars) veilLatest(plot, settledUntil(props));
            if (limit) drawLimit(plot, limit.value);
        };
        const options = {
            series: [],
            ...plotOptions(props, columns),
            ...size,
            hooks: {
                setSelect: [(brushed: uPlot) => brush(brushed, latest.current)],
                setCursor: [point],
                draw: [draw],
            },
        };
        const plot = new uPlot(options, [times, ...columns], box.current!);
        return () => plot.destroy();
    }, [content, size.width, size.height, theme]);

    const swatch = (line: Line, position: number) => (
        <i class="swatch" style={{ background: `var(--${colourOf(line, position)})` }} />
    );
    const names = lines.map(({ name }) => name);
    const width = size.width - MARGIN.left - MARGIN.right;
    const isPointedAt = ({ time }: { time: number }) =>
        Math.abs((width * (time - extent[0])) / (extent[1] - extent[0]) - pointed!.along) <= RELEASE_REACH_PIXELS;
    return (
        <div class="chart">
            <div class="plotted">
                <div class="plot" ref={box} role="img" aria-label={label} onMouseLeave={() => setPointed(undefined)} />
                {marks.length > 0 && <ReleaseMarks marks={marks} extent={extent} left={MARGIN.left} width={width} />}
            </div>
            {(lines.length > 1 || limit || onPick) && (
                <div class="legend">
                    {lines.map((line, position) =>
                        onPick ? (
                            <button class="quiet" title="Show only this" onClick={() => onPick(line)}>
                                {swatch(line, position)}
                                <LongName name={line.name} among={names} />
                            </button>
                        ) : (
                            <span>
                                {swatch(line, position)}
                                <LongName name={line.name} among={names} />
                            </span>
                        ),
                    )}
                    {limit && (
                        <span>
                            <i class="swatch dashed" />
                            {limit.name}
                        </span>
                    )}
                </div>
            )}
            {pointed && times[pointed.index] !== undefined && (
                <Tooltip x={pointed.x} y={pointed.y}>
                    <b>{moment(times[pointed.index]!)}</b>
                    {marks.filter(isPointedAt).map(({ name }) => (
                        <span>Release {name}</span>
                    ))}
                    <dl class="facts">
                        {lines.map((line, position) => {
                            const value = columns[position]![pointed.index];
                            return (
                                value != null && (
                                    <>
                                        <dt>
                                            {swatch(line, position)}
                                            {line.name}
                                        </dt>
                                        <dd>{format(value)}</dd>
                                    </>
                                )
                            );
                        })}
                    </dl>
                    {times[pointed.index]! > settledUntil(props) && <p class="note">More uploads may still arrive.</p>}
                </Tooltip>
            )}
        </div>
    );
}

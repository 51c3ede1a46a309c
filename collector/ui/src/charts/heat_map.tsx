/* An amount in cells of time, which run up each column and then on to the next. A stretch of them can be chosen. */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';

import type { Heat } from '../api/profiles';
import { duration, formatFor } from '../format/units';
import { beginDrawing, readPalette, useSize, type Palette, type Size } from '../parts/canvas';
import { useTheme } from '../state/theme';
import { labelSpace, preciseClock, timeLabels } from './axis';
import type { Extent } from './lines';
import './charts.css';

interface Props {
    /** One that has cells. */
    reply: Heat;
    /** In Unix seconds. */
    stretch: Extent | undefined;
    onSelect: (stretch: Extent | undefined) => void;
}

/** The first and the last, by their positions in time. */
type Cells = [number, number];

const MARGIN = { left: 78, right: 36, top: 6, bottom: 20 };
const COLUMN_WIDTH_MAX = 160;
const LABEL_EVERY = [1, 2, 5, 10, 20, 30, 60, 120, 300];

function gridOf({ columns, time, cell_ns: cellNs }: Heat, size: Size) {
    const rows = columns[0]!.length;
    const width = Math.min(COLUMN_WIDTH_MAX, (size.width - MARGIN.left - MARGIN.right) / columns.length);
    const height = (size.height - MARGIN.top - MARGIN.bottom) / rows;
    const within = (position: number, count: number) => Math.max(0, Math.min(count - 1, Math.floor(position)));
    return {
        rows,
        count: rows * columns.length,
        /** A column's left edge, and a row's lower one. */
        x: (column: number) => Math.round(MARGIN.left + column * width),
        y: (row: number) => Math.round(MARGIN.top + (rows - row) * height),
        cellAt: (x: number, y: number) =>
            within((x - MARGIN.left) / width, columns.length) * rows + within(rows - (y - MARGIN.top) / height, rows),
        timeOf: (cell: number) => (time * 1000 + (cell * cellNs) / 1e6) / 1000,
        cellOf: (seconds: number) => (Math.round(seconds * 1000) - time * 1000) / (cellNs / 1e6),
    };
}
type Grid = ReturnType<typeof gridOf>;

function paintAxes(context: CanvasRenderingContext2D, reply: Heat, grid: Grid, palette: Palette): void {
    context.fillStyle = palette.faint;
    context.textAlign = 'right';
    for (const part of [0, 0.5, 1]) {
        context.fillText(duration(part * reply.column_ns), MARGIN.left - 8, grid.y(part * grid.rows));
    }
    const count = reply.columns.length;
    const width = grid.x(count) - grid.x(0);
    const space = labelSpace(reply.time, grid.timeOf(grid.count), width);
    const every = LABEL_EVERY.find(columns => (columns * width) / count >= space) ?? count;
    const labelled = reply.columns.flatMap((_, column) => (column % every ? [] : [column]));
    const times = labelled.map(column => grid.timeOf(column * grid.rows));
    context.textAlign = 'center';
    timeLabels(times, reply.column_ns / 1e9).forEach((text, i) =>
        context.fillText(text, grid.x(labelled[i]!), grid.y(0) + MARGIN.bottom / 2 + 3),
    );
}

function paintCells(context: CanvasRenderingContext2D, reply: Heat, grid: Grid, palette: Palette): void {
    const { x, y } = grid;
    context.strokeStyle = palette.line;
    context.strokeRect(x(0) - 0.5, y(grid.rows) - 0.5, x(reply.columns.length) - x(0) + 1, y(0) - y(grid.rows) + 1);
    context.fillStyle = palette.bad;
    reply.columns.forEach((values, column) =>
        values.forEach((value, row) => {
            if (value <= 0) return;
            context.globalAlpha = 0.1 + (0.9 * value) / reply.max;
            context.fillRect(x(column), y(row + 1), x(column + 1) - x(column), y(row) - y(row + 1));
        }),
    );
    context.globalAlpha = 1;
}

/** Adds a rectangle for each column's part of the cells to the path. */
function trace(context: CanvasRenderingContext2D, { rows, x, y }: Grid, [first, last]: Cells): void {
    context.beginPath();
    for (let column = Math.floor(first / rows); column * rows <= last; column++) {
        const [low, high] = [Math.max(0, first - column * rows), Math.min(rows, last + 1 - column * rows)];
        context.rect(x(column), y(high), x(column + 1) - x(column), y(low) - y(high));
    }
}

export function HeatMap({ reply, stretch, onSelect }: Props) {
    const box = useRef<HTMLDivElement>(null);
    const canvas = useRef<HTMLCanvasElement>(null);
    const size = useSize(box);
    const palette = useMemo(readPalette, [useTheme()]);
    const grid = gridOf(reply, size);
    const [, redraw] = useState({});
    /* In a ref, since events may come faster than drawings. They are times, which a new reply does not shift. */
    const pointed = useRef<{ cursor?: number; anchor?: number }>({});
    const within = (cell: number) => Math.max(0, Math.min(grid.count - 1, cell));
    const cellOf = (time: number | undefined) =>
        time === undefined ? undefined : within(Math.floor(grid.cellOf(time)));
    const point = (cursor: number | undefined, anchor?: number) => {
        const timeOf = (cell: number | undefined) => (cell === undefined ? undefined : grid.timeOf(within(cell)));
        pointed.current = { cursor: timeOf(cursor), anchor: timeOf(anchor) };
        redraw({});
    };
    const read = () => {
        const [cursor, anchor] = [cellOf(pointed.current.cursor), cellOf(pointed.current.anchor)];
        const ends = [cursor ?? 0, anchor ?? cursor ?? 0];
        return { cursor, anchor, marked: [Math.min(...ends), Math.max(...ends)] as Cells };
    };
    const stretchOf = ([first, last]: Cells): Extent => [grid.timeOf(first), grid.timeOf(last + 1)];
    const choose = () => {
        const { cursor, marked } = read();
        point(cursor);
        onSelect(stretchOf(marked));
    };

    const { cursor, anchor, marked } = read();
    const chosen: Cells | undefined = stretch && [cellOf(stretch[0])!, within(Math.ceil(grid.cellOf(stretch[1])) - 1)];
    useLayoutEffect(() => {
        if (!size.width) return;
        const context = beginDrawing(canvas.current!, size, palette);
        paintCells(context, reply, grid, palette);
        const shown = anchor === undefined ? chosen : marked;
        if (shown) {
            trace(context, grid, shown);
            context.fillStyle = `${palette.accent}66`;
            context.fill();
        }
        if (cursor !== undefined) {
            trace(context, grid, [cursor, cursor]);
            context.strokeStyle = palette.text;
            context.stroke();
        }
        paintAxes(context, reply, grid, palette);
    });

    const under = (event: PointerEvent) => {
        const { left, top } = canvas.current!.getBoundingClientRect();
        return grid.cellAt(event.clientX - left, event.clientY - top);
    };
    const onPointerDown = (event: PointerEvent) => {
        if (event.button) return;
        canvas.current!.setPointerCapture(event.pointerId);
        const cell = under(event);
        point(cell, event.shiftKey && chosen ? chosen[cell < chosen[0] ? 1 : 0] : cell);
    };
    const onPointerUp = (event: PointerEvent) => {
        if (read().anchor === undefined) return;
        point(under(event), read().anchor);
        choose();
    };
    const onKeyDown = (event: KeyboardEvent) => {
        const now = read();
        const from = now.cursor ?? chosen?.[0] ?? 0;
        const steps = { ArrowUp: 1, ArrowDown: -1, ArrowRight: grid.rows, ArrowLeft: -grid.rows };
        const step = { ...steps, Home: -grid.count, End: grid.count }[event.key];
        if (event.altKey || event.metaKey || (!step && event.key !== 'Enter' && event.key !== 'Escape')) return;
        event.preventDefault();
        if (step) point(from + step, event.shiftKey ? (now.anchor ?? from) : undefined);
        else if (event.key === 'Enter' && now.cursor !== undefined) choose();
        else if (event.key === 'Escape' && now.anchor !== undefined) point(from);
        else if (event.key === 'Escape') onSelect(undefined);
    };

    const describe = ([from, until]: Extent) =>
        `${preciseClock(from, reply.cell_ns / 1e9)} – ${preciseClock(until, reply.cell_ns / 1e9)}`;
    const status = () => {
        if (anchor !== undefined) return describe(stretchOf(marked));
        if (cursor === undefined) return 'Drag to choose a stretch, or use the arrows with Shift, and Enter';
        const value = reply.columns[Math.floor(cursor / grid.rows)]![cursor % grid.rows]!;
        return `${describe(stretchOf(marked))}: ${formatFor(reply.unit)(value)}`;
    };
    return (
        <div class="heat-map">
            <div
                ref={box}
                tabIndex={0}
                role="application"
                aria-label="Heat map"
                onKeyDown={onKeyDown}
                onBlur={() => point(undefined)}
            >
                <canvas
                    ref={canvas}
                    onPointerDown={onPointerDown}
                    onPointerMove={event => point(under(event), event.buttons ? read().anchor : undefined)}
                    onPointerUp={onPointerUp}
                    onPointerLeave={() => point(undefined)}
                />
            </div>
            <footer>
                <output class="note">{status()}</output>
                {stretch && <b>{describe(stretch)}</b>}
                {stretch && (
                    <button class="quiet" onClick={() => onSelect(undefined)}>
                        Clear the stretch
                    </button>
                )}
                <span class="heat-scale note">
                    0 <i /> {formatFor(reply.unit)(reply.max)} in {duration(reply.cell_ns)}
                </span>
            </footer>
        </div>
    );
}

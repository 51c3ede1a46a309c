/* Draws strips. After each box or bar it searches for the first item beyond the pixels just drawn, so the work follows
 * the width of the canvas and not the number of items. */
import { shortName } from '../format/names';
import { boxColourOf, drawLabel, LABEL_WIDTH_MIN, type Palette } from '../parts/canvas';
import { firstAbove } from './indexes';
import type { Interval, Item, Strip } from './strips';

export interface Painter {
    context: CanvasRenderingContext2D;
    palette: Palette;
    view: Interval;
    width: number;
}

const DENSITY_BAR_WIDTH = 3;
const MIN_WIDTH = 2;

const xOf = ({ view: [start, end], width }: Painter, time: number) => ((time - start) / (end - start)) * width;
const timeOf = ({ view: [start, end], width }: Painter, x: number) => start + (x / width) * (end - start);

function pixelsOf(painter: Painter, item: Item): [left: number, width: number] {
    const left = Math.floor(Math.max(-1, xOf(painter, item.start)));
    return [left, Math.max(MIN_WIDTH, Math.floor(Math.min(painter.width + 1, xOf(painter, item.end))) - left)];
}

/** Calls `draw` with runs of items that begin within one grain. The last of a run may be long. */
function forEachRun(painter: Painter, { items, starts }: Strip, draw: (first: number, end: number) => void): void {
    let first = Math.max(0, firstAbove(starts, painter.view[0]) - 1);
    if (items[first]!.end < painter.view[0]) first++;
    while (first < items.length && starts[first]! <= painter.view[1]) {
        const end = firstAbove(starts, timeOf(painter, pixelsOf(painter, items[first]!)[0] + MIN_WIDTH), first + 1);
        draw(first, end);
        first = end;
    }
}

function paintBoxes(painter: Painter, strip: Strip, top: number): void {
    const { context, palette } = painter;
    forEachRun(painter, strip, (_, end) => {
        const item = strip.items[end - 1]!;
        const [left, width] = pixelsOf(painter, item);
        const colour = item.tone === 'muted' ? palette['box-muted'] : item.tone && palette[item.tone];
        context.fillStyle = colour ?? palette.boxes[boxColourOf(item.name)]!;
        context.fillRect(left, top, width > MIN_WIDTH + 1 ? width - 1 : width, strip.height - 1);

        // An instant has no box to write in, but may have room after it.
        const isInstant = item.start === item.end;
        const room = isInstant ? Math.min(painter.width, xOf(painter, strip.starts[end] ?? Infinity)) - left : width;
        if (room < LABEL_WIDTH_MIN) return;
        context.fillStyle = item.tone === 'bad' && !isInstant ? palette.surface : palette['box-text'];
        drawLabel(context, shortName(item.name), Math.max(0, left), top + strip.height / 2, room);
    });
}

function paintBars(painter: Painter, strip: Strip, top: number): void {
    const { context, palette } = painter;
    const { peaks, least, most } = strip.scale!;
    const yOf = (value: number) =>
        top + strip.height - ((Math.min(value, most) - least) / (most - least || 1)) * (strip.height - 2);
    let limit: number | undefined;
    const paintBar = (item: Item) => {
        const [left, width] = pixelsOf(painter, item);
        const height = yOf(item.value!) - yOf(0);
        context.fillStyle = item.tone === 'bad' ? palette.bad : item.tone ? palette.good : palette.boxes[0]!;
        context.fillRect(
            left,
            yOf(0),
            item.tone && width > MIN_WIDTH ? width - 1 : width,
            Math.abs(height) < 1 ? -1 : height,
        );
        limit = item.limit ?? limit;
    };
    // The tallest of a run stands for it, so that no slow render frame hides among quick ones.
    forEachRun(painter, strip, (first, end) => {
        const tallest = peaks.highest(first, end);
        paintBar(strip.items[tallest]!);
        if (tallest !== end - 1 && pixelsOf(painter, strip.items[end - 1]!)[1] > MIN_WIDTH) {
            paintBar(strip.items[end - 1]!);
        }
    });
    context.fillStyle = palette.faint;
    for (let x = 0; limit && x < painter.width; x += 8) context.fillRect(x, Math.round(yOf(limit)), 4, 1);
}

function paintDensity(painter: Painter, { starts, height }: Strip, top: number): void {
    const edges = Array.from({ length: Math.ceil(painter.width / DENSITY_BAR_WIDTH) + 1 }, (_, bar) =>
        firstAbove(starts, timeOf(painter, bar * DENSITY_BAR_WIDTH) - 0.5),
    );
    const counts = edges.slice(1).map((edge, bar) => edge - edges[bar]!);
    const most = Math.max(...counts);
    painter.context.fillStyle = painter.palette.boxes[0]!;
    counts.forEach((count, bar) => {
        if (!count) return;
        painter.context.fillRect(
            bar * DENSITY_BAR_WIDTH,
            top + height - 1,
            DENSITY_BAR_WIDTH - 1,
            -Math.max(2, (count / most) * (height - 3)),
        );
    });
}

export function paintStrip(painter: Painter, strip: Strip, top: number): void {
    ({ boxes: paintBoxes, bars: paintBars, density: paintDensity })[strip.kind](painter, strip, top);
}

export function paintOutline(painter: Painter, strip: Strip, item: Item, top: number): void {
    const [left, width] = pixelsOf(painter, item);
    painter.context.strokeStyle = painter.palette.text;
    painter.context.strokeRect(left - 0.5, top - 0.5, width, strip.height);
}

/** The position of the item at a time, or failing that of the nearest within `reach`. */
export function itemAt({ items, starts, scale }: Strip, time: number, reach: number): number | undefined {
    const [near, after, beyond] = [
        firstAbove(starts, time - reach),
        firstAbove(starts, time),
        firstAbove(starts, time + reach),
    ];
    if (scale && beyond - near > 1) return scale.peaks.highest(near, beyond);
    const distance = (position: number) =>
        items[position] ? Math.max(0, items[position].start - time, time - items[position].end) : Infinity;
    const nearest = distance(after) < distance(after - 1) ? after : after - 1;
    return distance(nearest) <= reach ? nearest : undefined;
}

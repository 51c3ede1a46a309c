/* What the flame graph and the timeline share: sizing, colours and labels on a canvas. */
import type { RefObject } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

import { familyOf, hashOf } from '../format/names';
import { themeValue } from '../state/theme';

export interface Size {
    width: number;
    height: number;
}

export function useSize(element: RefObject<HTMLElement>): Size {
    const [size, setSize] = useState({ width: 0, height: 0 });
    useLayoutEffect(() => {
        const target = element.current!;
        const measure = () => setSize({ width: target.clientWidth, height: target.clientHeight });
        const observer = new ResizeObserver(measure);
        observer.observe(target);
        measure();
        return () => observer.disconnect();
    }, []);
    return size;
}

const COLOUR_NAMES = [
    'text',
    'faint',
    'line',
    'surface',
    'accent',
    'bad',
    'good',
    'box-text',
    'box-muted',
    'box-match',
] as const;
const BOX_COLOURS = 8;

export type Palette = Record<(typeof COLOUR_NAMES)[number] | 'font', string> & { boxes: string[] };

export function readPalette(): Palette {
    const named = Object.fromEntries(COLOUR_NAMES.map(name => [name, themeValue(name)]));
    const boxes = Array.from({ length: BOX_COLOURS }, (_, i) => themeValue(`box-${i}`));
    return { ...named, font: `11.5px ${themeValue('font')}`, boxes } as Palette;
}

/** An index into `boxes`. It only helps the eye to follow a name, and carries no meaning. */
export const boxColourOf = (name: string): number => (hashOf(familyOf(name)) >>> 8) % BOX_COLOURS;

/** Clears the canvas, for drawing in CSS pixels at the screen's full resolution. */
export function beginDrawing(canvas: HTMLCanvasElement, size: Size, palette: Palette): CanvasRenderingContext2D {
    const [width, height] = [Math.round(size.width * devicePixelRatio), Math.round(size.height * devicePixelRatio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext('2d')!;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, size.width, size.height);
    context.font = palette.font;
    context.textBaseline = 'middle';
    return context;
}

export const LABEL_WIDTH_MIN = 28;
const characterWidths = new Map<string, number>();

/** Writes as much of the text as fits in a box. Widths are added up by character, so nothing is measured twice. */
export function drawLabel(context: CanvasRenderingContext2D, text: string, x: number, y: number, width: number): void {
    const PADDING = 4,
        ELLIPSIS = 9;
    let [used, length, lengthWithEllipsis] = [2 * PADDING, 0, 0];
    for (const character of text) {
        if (!characterWidths.has(character)) characterWidths.set(character, context.measureText(character).width);
        used += characterWidths.get(character)!;
        if (used > width) return context.fillText(`${text.slice(0, lengthWithEllipsis)}…`, x + PADDING, y);
        length += character.length;
        if (used + ELLIPSIS <= width) lengthWithEllipsis = length;
    }
    context.fillText(text, x + PADDING, y);
}

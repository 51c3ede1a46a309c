/* Which part of a timeline is in view. It changes at once, and reaches the address when the movement has settled. */
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

import { change, usePlace } from '../state/place';
import type { Interval } from './strips';

const SPAN_MIN_NS = 100;
const SETTLE_MS = 200;

function within([start, end]: Interval, [first, last]: Interval): Interval {
    const span = Math.min(Math.max(end - start, SPAN_MIN_NS), last - first);
    const clamped = Math.min(Math.max(start, first), last - span);
    return [clamped, clamped + span];
}

/** The `at` of the address: nanoseconds, as `start..end`. */
export function readInterval(text: string | undefined, extent: Interval): Interval | undefined {
    const [start = NaN, end = NaN] = text?.split('..').map(Number) ?? [];
    return Number.isFinite(start) && end > start ? within([start, end], extent) : undefined;
}

export const writeInterval = ([start, end]: Interval): string => `${Math.floor(start)}..${Math.ceil(end)}`;

/** With as much again on either side. */
export const around = (start: number, end: number): Interval => [2 * start - end - 1000, 2 * end - start + 1000];

export interface Viewport {
    view: Interval;
    show: (interval: Interval) => void;
    /** By a share of the view's width. */
    pan: (share: number) => void;
    /** A factor below 1 zooms in. The anchor, a share of the width, stays where it is. */
    zoom: (factor: number, anchor?: number) => void;
}

/** `home` is what shows at first, and `extent` is as far as one can go. */
export function useViewport(extent: Interval, home: Interval): Viewport {
    const { at } = usePlace();
    const [view, setView] = useState(() => readInterval(at, extent) ?? home);
    const latest = useRef(view);
    const timer = useRef(0);
    const set = (interval: Interval) => {
        clearTimeout(timer.current);
        setView((latest.current = within(interval, extent)));
    };
    useLayoutEffect(() => set(readInterval(at, extent) ?? home), [at, ...extent]);
    useEffect(() => () => clearTimeout(timer.current), []);

    const show = (interval: Interval) => {
        set(interval);
        const isHome = writeInterval(latest.current) === writeInterval(home);
        // Back leads to the whole recording, and not through every step of a zoom.
        timer.current = setTimeout(
            () =>
                change(
                    { at: isHome ? '' : writeInterval(latest.current), offset_markers: '' },
                    at && !isHome ? 'replace' : 'push',
                ),
            SETTLE_MS,
        );
    };
    const pan = (share: number) => {
        const [start, end] = latest.current;
        show([start + share * (end - start), end + share * (end - start)]);
    };
    const zoom = (factor: number, anchor = 0.5) => {
        const [start, end] = latest.current;
        const span = Math.max((end - start) * factor, SPAN_MIN_NS);
        const fixed = start + anchor * (end - start);
        show([fixed - anchor * span, fixed + (1 - anchor) * span]);
    };
    return { view, show, pan, zoom };
}

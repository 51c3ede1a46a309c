import { useState } from 'preact/hooks';

import type { Interval } from './strips';

const UNITS: [string, number][] = [
    ['s', 1e9],
    ['ms', 1e6],
    ['µs', 1e3],
    ['ns', 1],
];

/** Round times about a hundred pixels apart, each with as many digits as tell it from the next. */
export function ticksOf([start, end]: Interval, width: number): { x: number; label: string }[] {
    const least = (end - start) / Math.max(1, width / 90);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find(digit => digit * power >= least)! * power;
    const [unit, size] = UNITS.find(([, size]) => Math.max(-start, end) >= size) ?? UNITS.at(-1)!;
    const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
    const first = Math.ceil(start / step);
    return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step).map(time => ({
        x: ((time - start) / (end - start)) * width,
        label: `${(time / size).toFixed(digits)} ${unit}`,
    }));
}

interface Props {
    view: Interval;
    extent: Interval;
    width: number;
    onChoose: (interval: Interval) => void;
}

/** The time axis, under a bar that shows where the view lies in the whole. Dragging along it zooms to that time. */
export function Ruler({ view, extent, width, onChoose }: Props) {
    const [drag, setDrag] = useState<[number, number]>();
    const begin = (event: PointerEvent) => {
        (event.currentTarget as Element).setPointerCapture(event.pointerId);
        setDrag([event.offsetX, event.offsetX]);
    };
    const finish = ({ offsetX }: PointerEvent) => {
        const timeAt = (x: number) => view[0] + (x / width) * (view[1] - view[0]);
        if (drag && Math.abs(offsetX - drag[0]) > 3) {
            onChoose([timeAt(Math.min(drag[0], offsetX)), timeAt(Math.max(drag[0], offsetX))]);
        }
        setDrag(undefined);
    };
    const share = (length: number) => `${(100 * length) / (extent[1] - extent[0])}%`;
    return (
        <div
            class="ruler"
            style={{ width: `${width}px` }}
            title="Drag to zoom to a time"
            onPointerDown={begin}
            onPointerMove={event => drag && setDrag([drag[0], event.offsetX])}
            onPointerUp={finish}
        >
            <i class="place" style={{ left: share(view[0] - extent[0]), width: share(view[1] - view[0]) }} />
            {ticksOf(view, width).map(
                ({ x, label }) => x < width - 50 && <span style={{ left: `${x}px` }}>{label}</span>,
            )}
            {drag && (
                <i class="drag" style={{ left: `${Math.min(...drag)}px`, width: `${Math.abs(drag[1] - drag[0])}px` }} />
            )}
        </div>
    );
}

/* Bands on a canvas that zooms and pans. Their titles are ordinary elements, and scroll beside it. */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';

import { duration } from '../format/units';
import { beginDrawing, readPalette, useSize } from '../parts/canvas';
import { Icon, IconButton } from '../parts/icon';
import { Facts } from '../parts/panel';
import { Tooltip } from '../parts/tooltip';
import { change, usePlace } from '../state/place';
import { useTheme } from '../state/theme';
import { layOutBands, type PlacedBand, type PlacedStrip } from './layout';
import { itemAt, paintOutline, paintStrip } from './paint';
import { Ruler, ticksOf } from './ruler';
import type { Band, Interval } from './strips';
import { around, useViewport } from './viewport';

const TITLES_WIDTH = 190;
const NARROW_TITLES_WIDTH = 112;
const REACH_PIXELS = 3;

interface Spot {
    placed: PlacedStrip;
    position: number;
}

const itemOf = ({ placed, position }: Spot) => placed.strip.items[position]!;

function BandTitle({ placed: { band, top, height, folded }, onToggle }: { placed: PlacedBand; onToggle: () => void }) {
    const text = (
        <>
            <span title={band.title}>{band.title}</span> <span class="note">{band.note}</span>
        </>
    );
    return (
        <div class={band.strips.length ? 'band' : 'band track'} style={{ top: `${top}px`, height: `${height}px` }}>
            {band.strips.length > 1 ? (
                <button aria-expanded={!folded} onClick={onToggle}>
                    <Icon name="chevron" />
                    {text}
                </button>
            ) : (
                <div>{text}</div>
            )}
        </div>
    );
}

export function Timeline({ bands, extent, home }: { bands: Band[]; extent: Interval; home: Interval }) {
    const place = usePlace();
    const scroller = useRef<HTMLDivElement>(null);
    const canvas = useRef<HTMLCanvasElement>(null);
    const box = useSize(scroller);
    const titlesWidth = box.width < 3 * TITLES_WIDTH ? NARROW_TITLES_WIDTH : TITLES_WIDTH;
    const width = Math.max(1, box.width - titlesWidth);
    const palette = useMemo(readPalette, [useTheme()]);
    const { view, show, pan, zoom } = useViewport(extent, home);
    const [scrolled, setScrolled] = useState(0);
    const [pointed, setPointed] = useState<Spot & { x: number; y: number }>();
    const drag = useRef({ x: 0, distance: 0 });

    const toggled = new Set(place.fold?.split('.'));
    const layout = useMemo(() => layOutBands(bands, toggled), [bands, place.fold]);
    const isInView = (top: number, height: number) => top + height > scrolled && top < scrolled + box.height;
    const [selectedKey, selectedPosition] = place.item?.split('-') ?? [];
    const selectedStrip = layout.strips.find(({ key }) => key === selectedKey);
    const selected = selectedStrip?.strip.items[Number(selectedPosition)] && {
        placed: selectedStrip,
        position: Number(selectedPosition),
    };

    useLayoutEffect(() => {
        const context = beginDrawing(canvas.current!, { width, height: box.height }, palette);
        context.fillStyle = palette.line;
        for (const { x } of ticksOf(view, width)) context.fillRect(Math.round(x), 0, 1, box.height);
        const painter = { context, palette, view, width };
        for (const { strip, top } of layout.strips) {
            if (isInView(top, strip.height)) paintStrip(painter, strip, top - scrolled);
        }
        for (const spot of [selected, pointed]) {
            if (spot) paintOutline(painter, spot.placed.strip, itemOf(spot), spot.placed.top - scrolled);
        }
    });

    useLayoutEffect(() => {
        const { scrollTop, clientHeight } = scroller.current!;
        if (!selectedStrip) return;
        const { top, strip } = selectedStrip;
        if (top >= scrollTop && top + strip.height <= scrollTop + clientHeight) return;
        scroller.current!.scrollTop = top - clientHeight / 2;
        setScrolled(scroller.current!.scrollTop);
    }, [place.item]);

    const select = (spot: Spot | undefined) =>
        change({ item: spot && `${spot.placed.key}-${spot.position}` }, 'replace');
    const zoomTo = (spot: Spot | undefined) => spot && show(around(itemOf(spot).start, itemOf(spot).end));
    const spotUnder = ({ offsetX, offsetY }: MouseEvent): Spot | undefined => {
        const y = offsetY + scrolled;
        const placed = layout.strips.find(({ strip, top }) => y >= top && y < top + strip.height);
        const pixel = (view[1] - view[0]) / width;
        const position = placed && itemAt(placed.strip, view[0] + offsetX * pixel, REACH_PIXELS * pixel);
        return position === undefined ? undefined : { placed: placed!, position };
    };
    const onPointerDown = (event: PointerEvent) => {
        canvas.current!.setPointerCapture(event.pointerId);
        drag.current = { x: event.clientX, distance: 0 };
    };
    const onPointerMove = (event: PointerEvent) => {
        const dragging = canvas.current!.hasPointerCapture(event.pointerId);
        const spot = dragging ? undefined : spotUnder(event);
        setPointed(spot && { ...spot, x: event.clientX, y: event.clientY });
        if (!dragging) return;
        const moved = drag.current.x - event.clientX;
        drag.current = { x: event.clientX, distance: drag.current.distance + Math.abs(moved) };
        pan(moved / width);
    };
    const onWheel = (event: WheelEvent) => {
        const zooms = event.ctrlKey || event.metaKey;
        if (!zooms && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
        event.preventDefault();
        if (zooms) zoom(1.01 ** Math.max(-40, Math.min(40, event.deltaY)), event.offsetX / width);
        else pan((event.deltaX || event.deltaY) / width);
    };
    const moveSelection = (across: number, down: number) => {
        const placed = layout.strips[selected ? layout.strips.indexOf(selected.placed) + down : 0];
        if (!placed) return;
        const position =
            selected && across
                ? selected.position + across
                : itemAt(placed.strip, selected ? itemOf(selected).start : view[0], Infinity)!;
        const item = placed.strip.items[position];
        if (!item) return;
        select({ placed, position });
        if (item.end < view[0] || item.start > view[1]) pan((item.start - view[0]) / (view[1] - view[0]) - 0.5);
    };
    const keys: Record<string, () => void> = {
        w: () => zoom(0.7),
        '+': () => zoom(0.7),
        '=': () => zoom(0.7),
        s: () => zoom(1 / 0.7),
        '-': () => zoom(1 / 0.7),
        a: () => pan(-0.15),
        d: () => pan(0.15),
        Escape: () => show(home),
        Enter: () => zoomTo(selected),
        ArrowLeft: () => moveSelection(-1, 0),
        ArrowRight: () => moveSelection(1, 0),
        ArrowUp: () => moveSelection(0, -1),
        ArrowDown: () => moveSelection(0, 1),
    };
    const onKeyDown = (event: KeyboardEvent) => {
        const pressesButton = event.key === 'Enter' && event.target !== scroller.current;
        if (pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
        if (keys[event.key]) event.preventDefault();
        keys[event.key]?.();
    };
    const toggle = (position: string) => {
        if (!toggled.delete(position)) toggled.add(position);
        change({ fold: [...toggled].join('.') }, 'replace');
    };

    return (
        <div class="timeline" style={{ '--titles-width': `${titlesWidth}px` }} onKeyDown={onKeyDown}>
            <div class="axis" onPointerUp={() => scroller.current!.focus({ preventScroll: true })}>
                <div class="zoom">
                    <IconButton icon="plus" title="Zoom in" onClick={() => zoom(0.5)} />
                    <IconButton icon="minus" title="Zoom out" onClick={() => zoom(2)} />
                    <button class="quiet" onClick={() => show(home)}>
                        Fit
                    </button>
                    <span class="note" aria-label="Time in view">
                        {duration(view[1] - view[0])}
                    </span>
                </div>
                <Ruler view={view} extent={extent} width={width} onChoose={show} />
            </div>
            <div
                class="scroller"
                ref={scroller}
                tabIndex={0}
                role="application"
                aria-label="Tracks"
                style={{ height: `${layout.height}px` }}
                onScroll={event => setScrolled(event.currentTarget.scrollTop)}
            >
                <div style={{ height: `${layout.height}px` }}>
                    <canvas
                        ref={canvas}
                        style={{ width: `${width}px`, height: `${box.height}px` }}
                        onPointerDown={onPointerDown}
                        onPointerMove={onPointerMove}
                        onWheel={onWheel}
                        onPointerLeave={() => setPointed(undefined)}
                        onDblClick={event => zoomTo(spotUnder(event))}
                        onClick={event => drag.current.distance < 4 && select(spotUnder(event))}
                    />
                    {layout.bands.map(
                        (placed, position) =>
                            isInView(placed.top - 100, placed.height + 200) && (
                                <BandTitle key={position} placed={placed} onToggle={() => toggle(String(position))} />
                            ),
                    )}
                </div>
            </div>
            <output>
                {selected ? (
                    <>
                        <b>{itemOf(selected).name}</b> <Facts facts={itemOf(selected).describe()} />
                    </>
                ) : (
                    <span class="note">
                        Click to select. Drag to pan. To zoom: Ctrl and the wheel, W and S, a double click, or a drag
                        along the ruler.
                    </span>
                )}
            </output>
            {pointed && (
                <Tooltip x={pointed.x} y={pointed.y}>
                    <b>{itemOf(pointed).name}</b>
                    <Facts facts={itemOf(pointed).describe()} />
                </Tooltip>
            )}
        </div>
    );
}

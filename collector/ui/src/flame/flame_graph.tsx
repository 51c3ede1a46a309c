/* A flame graph, with its root at the top. The canvas is as tall as its box and scrolls over the rows. */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';

import { hasKey, placeOf, searchFor, shortName } from '../format/names';
import { percent, plural, type Format } from '../format/units';
import { beginDrawing, boxColourOf, readPalette, useSize } from '../parts/canvas';
import { Facts, type Fact } from '../parts/panel';
import { Tooltip } from '../parts/tooltip';
import { change, usePlace, type Place } from '../state/place';
import { useTheme } from '../state/theme';
import { paintFlame, ROW_HEIGHT } from './paint';
import { childrenOf, encodePath, followPath, nodeAt, type Tree, type TreeNode } from './tree';

const ZOOM_MS = 160;
const NOT_CODE = new Set(['(all)', '(blocked)', '(truncated)']);

export interface FlameProps {
    label: string;
    /** What the percentages are of. */
    total: number;
    format: Format;
    /** The total of the stacks that the search finds. */
    matched?: number;
    /** The name in the address under which the zoom is kept. */
    zoomKey?: string;
    /** The function to outline wherever it occurs. */
    selected?: string;
    /** What else changes in the address when a node is chosen. */
    choose?: (node: TreeNode, among: TreeNode[]) => Place;
    colourOf?: (node: TreeNode) => string;
    describe?: (node: TreeNode) => Fact[];
}

function heightOf(tree: Tree, node: number): string {
    const deepest = tree.depths.subarray(node, tree.ends[node]).reduce((a, b) => Math.max(a, b));
    return `${(deepest + 1) * ROW_HEIGHT}px`;
}

function neighbour(tree: Tree, node: number, key: string): number | undefined {
    const parent = tree.nodes[node]!.parent ?? undefined;
    if (key === 'ArrowUp') return parent;
    if (key === 'ArrowDown') return childrenOf(tree, node).sort((a, b) => tree.widths[b]! - tree.widths[a]!)[0];
    const siblings = parent === undefined ? [] : childrenOf(tree, parent);
    return siblings[siblings.indexOf(node) + (key === 'ArrowLeft' ? -1 : 1)];
}

export function FlameGraph({ tree, label, total, format, zoomKey = 'zoom', ...props }: FlameProps & { tree: Tree }) {
    const place = usePlace();
    const scroller = useRef<HTMLDivElement>(null);
    const canvas = useRef<HTMLCanvasElement>(null);
    const size = useSize(scroller);
    const palette = useMemo(readPalette, [useTheme()]);
    const [scrolled, setScrolled] = useState(0);
    const [pointed, setPointed] = useState<{ tree: Tree; node: number; x?: number; y?: number }>();

    const zoomed = useMemo(() => followPath(tree, place[zoomKey]), [tree, place[zoomKey]]);
    const cursor = pointed?.tree === tree ? pointed.node : zoomed;
    const colours = useMemo(() => tree.nodes.map(({ name }) => (NOT_CODE.has(name) ? -1 : boxColourOf(name))), [tree]);
    const height = useMemo(() => heightOf(tree, zoomed), [tree, zoomed]);
    const fullHeight = useMemo(() => heightOf(tree, 0), [tree]);
    const matches = useMemo(() => {
        const test = searchFor(place.search?.trim());
        return test && tree.nodes.map(({ name }) => test(name));
    }, [tree, place.search]);

    const target = { start: tree.starts[zoomed]!, span: tree.widths[zoomed]! || 1 };
    const shown = useRef({ tree, ...target });
    const paint = useRef(() => {});
    paint.current = () => {
        const colourOf = (node: number) => {
            if (matches) return palette[matches[node] ? 'box-match' : 'box-muted'];
            return props.colourOf?.(tree.nodes[node]!) ?? palette.boxes[colours[node]!] ?? palette['box-muted'];
        };
        const outlined = (node: number) =>
            (pointed !== undefined && node === cursor) || hasKey(tree.nodes[node]!, props.selected);
        if (shown.current.tree !== tree) shown.current = { tree, ...target };
        paintFlame(
            beginDrawing(canvas.current!, size, palette),
            tree,
            { ...size, ...shown.current, scrolled },
            { palette, colourOf, outlined, zoomedDepth: tree.depths[zoomed]! },
        );
    };
    useLayoutEffect(() => paint.current());

    useLayoutEffect(() => {
        const before = shown.current;
        const begun = performance.now() - (matchMedia('(prefers-reduced-motion)').matches ? ZOOM_MS : 0);
        let request = 0;
        const step = () => {
            const left = Math.max(0, 1 - (performance.now() - begun) / ZOOM_MS) ** 3;
            shown.current = {
                tree,
                start: target.start + (before.start - target.start) * left,
                span: target.span + (before.span - target.span) * left,
            };
            paint.current();
            if (left) request = requestAnimationFrame(step);
        };
        if (before.start !== target.start || before.span !== target.span) step();
        return () => cancelAnimationFrame(request);
    }, [tree, zoomed]);

    const reveal = (node: number, rowsBelow: number) => {
        const top = tree.depths[node]! * ROW_HEIGHT;
        const box = scroller.current!;
        box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + (1 + rowsBelow) * ROW_HEIGHT - box.clientHeight));
    };
    useLayoutEffect(() => reveal(zoomed, 8), [place[zoomKey]]);

    const zoomTo = (node: number) =>
        change({ [zoomKey]: encodePath(tree, node), ...(node ? props.choose?.(tree.nodes[node]!, tree.nodes) : {}) });
    const nodeUnder = ({ offsetX, offsetY }: MouseEvent) =>
        nodeAt(
            tree,
            Math.floor((offsetY + scrolled) / ROW_HEIGHT),
            target.start + (offsetX / size.width) * target.span,
        );
    const onMouseMove = (event: MouseEvent) => {
        const node = nodeUnder(event);
        setPointed(node === undefined ? undefined : { tree, node, x: event.clientX, y: event.clientY });
    };
    const onClick = (event: MouseEvent) => {
        const node = nodeUnder(event);
        if (node !== undefined) zoomTo(node);
    };
    const onKeyDown = (event: KeyboardEvent) => {
        if (event.key === 'Enter') zoomTo(cursor);
        if (event.key === 'Escape') zoomTo(0);
        if (!event.key.startsWith('Arrow') || event.altKey || event.metaKey) return;
        event.preventDefault();
        const node = neighbour(tree, cursor, event.key) ?? cursor;
        const inView = node < tree.ends[zoomed]! && zoomed < tree.ends[node]!;
        if (!inView) change({ [zoomKey]: encodePath(tree, node) }, 'replace');
        setPointed({ tree, node });
        reveal(node, 1);
    };

    const node = tree.nodes[cursor]!;
    const withShare = (value: number) => `${format(value)} (${percent(value, total)})`;
    const facts = props.describe?.(node) ?? [
        ['Total', withShare(node.total)],
        ['Self', withShare(node.self)],
    ];
    return (
        <div class="flame" style={{ '--full-height': fullHeight }}>
            <div
                class="scroller"
                ref={scroller}
                tabIndex={0}
                role="application"
                aria-label={label}
                onKeyDown={onKeyDown}
                onBlur={() => setPointed(undefined)}
                onScroll={event => setScrolled(event.currentTarget.scrollTop)}
            >
                <div style={{ height }}>
                    <canvas
                        ref={canvas}
                        style={{ width: `${size.width}px`, height: `${size.height}px` }}
                        class={pointed?.x === undefined ? '' : 'pointing'}
                        onMouseMove={onMouseMove}
                        onMouseLeave={() => setPointed(undefined)}
                        onClick={onClick}
                    />
                </div>
            </div>
            <footer>
                <output>
                    <b>{shortName(node.name)}</b>
                    {facts.map(([name, value]) => (
                        <>
                            {' '}
                            <span>
                                <span class="note">{name}</span> {value}
                            </span>
                        </>
                    ))}
                </output>
                {props.matched !== undefined && <span class="matches">Matches: {withShare(props.matched)}</span>}
                {zoomed > 0 && (
                    <button class="quiet" onClick={() => zoomTo(0)}>
                        Reset zoom
                    </button>
                )}
            </footer>
            {pointed?.tree === tree && pointed.x !== undefined && (
                <Tooltip x={pointed.x} y={pointed.y!}>
                    <b>{node.name}</b> <span class="note">{placeOf(node.file, node.line)}</span>
                    <Facts facts={facts} />
                    {Boolean(node.cut_nodes) && (
                        <p class="note">Zoom in to load {plural(node.cut_nodes!, 'more narrow node')}.</p>
                    )}
                </Tooltip>
            )}
        </div>
    );
}

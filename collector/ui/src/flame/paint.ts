/* Draws the part of a tree that is in view. The work follows the pixels and not the tree: a subtree that is out of
 * view or thinner than a pixel is skipped whole. */
import { shortName } from '../format/names';
import { drawLabel, LABEL_WIDTH_MIN, type Palette, type Size } from '../parts/canvas';
import type { Tree } from './tree';

export const ROW_HEIGHT = 19;
const BOX_WIDTH_MIN = 2;

export interface Viewport extends Size {
    /** In the tree's widths. */
    start: number;
    span: number;
    scrolled: number;
}

export interface Look {
    palette: Palette;
    colourOf: (node: number) => string;
    /** The callers of the node that is zoomed to are drawn faintly. */
    zoomedDepth: number;
    outlined: (node: number) => boolean;
}

export function paintFlame(context: CanvasRenderingContext2D, tree: Tree, view: Viewport, look: Look): void {
    const scale = view.width / view.span;
    const paintedUntil: number[] = [];
    for (let node = 0; node < tree.nodes.length; ) {
        const depth = tree.depths[node]!;
        const top = depth * ROW_HEIGHT - view.scrolled;
        const start = (tree.starts[node]! - view.start) * scale;
        const left = Math.round(Math.max(0, start));
        const width = Math.round(Math.min(view.width, start + tree.widths[node]! * scale)) - left;
        if (width <= 0 || top > view.height || left < (paintedUntil[depth] ?? 0)) {
            node = tree.ends[node]!;
            continue;
        }
        if (top > -ROW_HEIGHT) {
            paintedUntil[depth] = left + width;
            context.globalAlpha = depth < look.zoomedDepth || width < BOX_WIDTH_MIN ? 0.55 : 1;
            context.fillStyle = look.colourOf(node);
            context.fillRect(left, top, Math.max(1, width - 1), ROW_HEIGHT - 1);
            context.globalAlpha = 1;
            context.fillStyle = context.strokeStyle = look.palette['box-text'];
            if (width >= LABEL_WIDTH_MIN) {
                drawLabel(context, shortName(tree.nodes[node]!.name), left, top + ROW_HEIGHT / 2, width);
            }
            if (look.outlined(node)) context.strokeRect(left + 0.5, top + 0.5, Math.max(0, width - 2), ROW_HEIGHT - 2);
        }
        node = tree.widths[node]! * scale < 1 ? tree.ends[node]! : node + 1;
    }
}

import type { ComponentChildren } from 'preact';

/** Floats beside the pointer, on the side that has room. */
export function Tooltip({ x, y, children }: { x: number; y: number; children: ComponentChildren }) {
    const GAP = 14;
    const { clientWidth, clientHeight } = document.documentElement;
    const style = {
        left: x < clientWidth * 0.6 ? `${x + GAP}px` : 'auto',
        right: x < clientWidth * 0.6 ? 'auto' : `${clientWidth - x + GAP}px`,
        top: y < clientHeight * 0.7 ? `${y + GAP}px` : 'auto',
        bottom: y < clientHeight * 0.7 ? 'auto' : `${clientHeight - y + GAP}px`,
    };
    return (
        <div class="tooltip" role="tooltip" style={style}>
            {children}
        </div>
    );
}

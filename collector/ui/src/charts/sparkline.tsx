import type { Extent, Line } from './lines';

/** The shape of a line, from zero to its own peak. */
export function Sparkline({ line, extent: [from, until] }: { line: Line | undefined; extent: Extent }) {
    const points = line?.points ?? [];
    const peak = Math.max(...points.map(([, value]) => value)) || 1;
    const path = points.map(([time, value], i) => {
        const follows = i > 0 && time - points[i - 1]![0] <= 2.5 * line!.stepSeconds;
        return `${follows ? 'L' : 'M'}${80 * (time - from) / (until - from)} ${17 - 15 * value / peak}h0`;
    });
    return (
        <svg class="sparkline" viewBox="0 0 80 18" aria-hidden="true" style={{ stroke: `var(--${line?.colour})` }}>
            <path d={path.join('')} />
        </svg>
    );
}

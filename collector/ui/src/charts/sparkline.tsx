import type { Extent, Line } from './lines';

/** The shape of a line, as a column for each step, from zero to its own peak. */
export function Sparkline({ line, extent: [from, until] }: { line: Line; extent: Extent }) {
    const peak = Math.max(...line.points.map(([, value]) => value)) || 1;
    const width = Math.max(1, (120 * line.stepSeconds) / (until - from));
    const columns = line.points.map(
        ([time, value]) =>
            `M${(120 * (time - from)) / (until - from)} 18V${18 - (16 * Math.max(0, value)) / peak}h${width}V18z`,
    );
    return (
        <svg class="sparkline" viewBox="0 0 120 18" aria-hidden="true" style={{ fill: `var(--${line.colour})` }}>
            <path d={columns.join('')} />
        </svg>
    );
}

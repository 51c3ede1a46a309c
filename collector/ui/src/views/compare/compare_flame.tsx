/* The differential flame graph. A box is as wide as both sides together, so code that only one side has still shows. */
import { useMemo } from 'preact/hooks';

import type { Diff } from '../../api/diff';
import type { Flame } from '../../api/replies';
import { RemoteFlame, type FlameSource } from '../../flame/remote_flame';
import type { TreeNode } from '../../flame/tree';
import { measureFormats } from '../../format/measures';
import type { Fact } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { usePlace } from '../../state/place';
import { themeValue, useTheme } from '../../state/theme';

/** The change, as a share of the baseline's total, that gets the full colour. It is fixed so that noise stays pale. */
const FULL_COLOUR_CHANGE = 0.1;

function blend(from: string, to: string, share: number): string {
    const channel = (colour: string, at: number) => parseInt(colour.slice(at, at + 2), 16);
    return `rgb(${[1, 3, 5].map(at => Math.round(channel(from, at) * (1 - share) + channel(to, at) * share)).join()})`;
}

export function DiffLegend() {
    return (
        <span class="diff-legend" title="Fully coloured at a change of 10% of the total">
            Shrank <i /> Grew
        </span>
    );
}

export type PairedFlame = Flame & { base_total: number };

export function DiffFlame({ diff, source }: { diff: Diff; source: FlameSource<PairedFlame> }) {
    const place = usePlace();
    const [same, worse, better] = useMemo(() => ['box-muted', 'box-worse', 'box-better'].map(themeValue), [useTheme()]);

    // These turn each side's sums into the verdict's measure. The totals are the graph's own, which may be newer.
    const baseScale = source.data?.base_total ? diff.overall.base_value / source.data.base_total : 0;
    const scale = source.data?.total ? diff.overall.value / source.data.total : 0;
    const weigh = useMemo(
        () => (node: TreeNode) =>
            Math.abs(node.self + node.cut_value!) * scale +
            Math.abs(node.base_self! + node.base_cut_value!) * baseScale,
        [baseScale, scale],
    );
    const colourOf = (node: TreeNode) => {
        const grown = (node.total * scale - node.base_total! * baseScale) / (diff.overall.base_value || Infinity);
        return blend(same!, grown > 0 ? worse! : better!, Math.min(1, Math.abs(grown) / FULL_COLOUR_CHANGE) ** 0.6);
    };
    const formats = measureFormats(diff);
    const fact = (name: string, before: number, after: number): Fact => [
        name,
        `${formats.value(before)} → ${formats.value(after)} (${formats.change(after - before)})`,
    ];
    const describe = (node: TreeNode) => [
        fact('Total', node.base_total! * baseScale, node.total * scale),
        fact('Self', node.base_self! * baseScale, node.self * scale),
    ];
    return (
        <Loaded query={source}>
            {() => (
                <RemoteFlame label="Differences" selected={place.function} {...{ source, weigh, colourOf, describe }} />
            )}
        </Loaded>
    );
}

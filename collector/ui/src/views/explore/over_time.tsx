/* Explore's chart: lines, or for samples that have times a heat map. */
import type { ComponentChildren } from 'preact';

import type { Parameters } from '../../api/client';
import type { Heat } from '../../api/profiles';
import type { Series } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { HeatMap } from '../../charts/heat_map';
import { fixedRange, sampleLines, type Extent } from '../../charts/lines';
import { secondsOf } from '../../format/time';
import { count } from '../../format/units';
import { Segments, type Choice } from '../../parts/inputs';
import { Panel } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { GroupPicker, typeTitle } from '../../parts/type_picker';
import { change, usePlace, type Place } from '../../state/place';
import { groupName, withLabels } from '../../state/selector';
import { SampleChart } from './sample_chart';

const CHARTS: Choice[] = [
    ['', 'Lines'],
    ['heat', 'Heat map'],
];
const CHART_LINES_MAX = 8;
const NO_MAP: Place = { map_from: '', map_until: '' };

/**
 * A stretch of the heat map is the page's range, so that all else follows it. The map keeps its own range in the
 * address, for as long as the page's lies inside that.
 */
function stretchOf(place: Place): Extent | undefined {
    const [from, until] = fixedRange(place);
    const isInside = Number(place.map_from) <= from && until <= Number(place.map_until);
    return place.chart === 'heat' && isInside ? [from, until] : undefined;
}

export const chartRange = (place: Place): Place =>
    stretchOf(place) ? { from: place.map_from, until: place.map_until } : { from: place.from, until: place.until };

function Lines({ reply, type }: { reply: Series; type: string }) {
    const { group_by: by, selector } = usePlace();
    if (!reply.series.length) return <NothingSelected what="samples of this type" />;
    // In order of name, so that they keep their colours when one overtakes another.
    const lines = sampleLines(reply).sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
    return (
        <>
            <SampleChart
                label="Over time"
                {...{ reply, lines, type }}
                onPick={by ? ({ labels }) => change({ selector: withLabels(selector, labels) }) : undefined}
            />
            {reply.series_count > lines.length && (
                <p class="note footnote">
                    The {lines.length} largest of {count(reply.series_count)}.
                </p>
            )}
        </>
    );
}

function Cells({ reply, type }: { reply: Heat; type: string }) {
    const place = usePlace();
    const select = (stretch: Extent | undefined) => {
        if (!stretch) return change({ ...chartRange(place), ...NO_MAP, why: '' });
        const [from, until] = [secondsOf(reply.from), secondsOf(reply.until)];
        change({
            from: Math.max(from, stretch[0]).toFixed(3),
            until: Math.min(until, stretch[1]).toFixed(3),
            map_from: from.toFixed(3),
            map_until: until.toFixed(3),
            type,
            live: '',
        });
    };
    if (!reply.columns.length) return <NothingSelected what="samples of this type" />;
    return <HeatMap reply={reply} stretch={stretchOf(place)} onSelect={select} />;
}

interface Props {
    selection: Parameters & { type: string };
    note: string | undefined;
    children: ComponentChildren;
}

export function OverTime({ selection, note, children: tools }: Props) {
    const place = usePlace();
    const { type } = selection;
    const wantsHeat = place.chart === 'heat';
    const heat = useQuery<Heat>('heatmap', wantsHeat ? { ...selection, ...chartRange(place) } : undefined);
    const isHeat = wantsHeat && heat.data?.timed !== false;
    const series = useQuery<Series>(
        'series',
        isHeat ? undefined : { ...selection, group_by: groupName(place.group_by), limit: CHART_LINES_MAX },
    );
    const allTools = (
        <>
            {isHeat && stretchOf(place) && (
                <>
                    <button onClick={() => change({ why: type })}>Why?</button>
                    <button onClick={() => change(NO_MAP)}>Zoom to the stretch</button>
                </>
            )}
            {(isHeat || series.data?.timed) && (
                <Segments
                    label="Chart"
                    choices={CHARTS}
                    value={place.chart}
                    onChange={chart => change({ chart, ...NO_MAP })}
                />
            )}
            <GroupPicker />
            {tools}
        </>
    );
    return (
        <Panel title={typeTitle(type)} class="short-chart" note={note} tools={allTools}>
            {isHeat ? (
                <Loaded query={heat}>{reply => <Cells reply={reply} type={type} />}</Loaded>
            ) : (
                <Loaded query={series}>{reply => <Lines reply={reply} type={type} />}</Loaded>
            )}
        </Panel>
    );
}

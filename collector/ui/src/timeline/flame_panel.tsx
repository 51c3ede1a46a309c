/* The flame graph of the stretch in view: of samples, or of spans where those are all that has times. */
import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';

import type { Recording } from '../api/recordings';
import type { Labels } from '../api/replies';
import { FlameSearch } from '../flame/flame_search';
import { RemoteFlame, useFlame } from '../flame/remote_flame';
import { duration } from '../format/units';
import { describeUnnamed } from '../parts/coverage';
import { Select, type Choice } from '../parts/inputs';
import { Panel } from '../parts/panel';
import { Empty, Loaded } from '../parts/states';
import { inUsualOrder, typeTitle } from '../parts/type_picker';
import { change, usePlace } from '../state/place';
import { SampleHeat } from './sample_heat';
import { stretchOf } from './stretch';
import type { Interval } from './strips';

const SPANS = '(spans)';
const DAY_NS = 86_400e9;

function typesOf({ types, timeline }: Recording): string[] {
    const found = types.some(({ total }) => total) ? types.filter(({ total }) => total) : types;
    return timeline.samples?.length ? inUsualOrder(found).map(({ name }) => name) : [];
}

/** The one that the address names, or else the most telling. Undefined without samples. */
export function sampleTypeOf(recording: Recording, wanted: string | undefined): string | undefined {
    const types = typesOf(recording);
    return types.find(name => name === wanted) ?? types[0];
}

/** The recording's own time, and any samples outside it. Undefined if the type's samples have no times. */
function sampledTime({ timeline, duration_ns }: Recording, type: string): Interval | undefined {
    let time: Interval | undefined;
    for (const { time_ns, values } of timeline.samples ?? []) {
        if (time_ns === undefined || !values[type]) continue;
        time = [Math.min(time?.[0] ?? 0, time_ns), Math.max(time?.[1] ?? duration_ns, time_ns + 1)];
    }
    return time;
}

interface Props {
    recording: Recording;
    whole: Interval;
    /** Undefined until the reader zooms. */
    view: Interval | undefined;
    keys: Labels;
    tools?: ComponentChildren;
}

export function FlamePanel({ recording, whole, view, keys, tools }: Props) {
    const { type: wanted, chart } = usePlace();
    const wantsHeat = chart === 'heat';
    const hasSpans = Boolean(recording.timeline.spans?.length);
    const type = (hasSpans && wanted === SPANS ? undefined : sampleTypeOf(recording, wanted)) ?? SPANS;
    const sampled = useMemo(() => sampledTime(recording, type), [recording, type]);
    // Wall time without times is the sum of calls, which the spans have one by one.
    const ofSpans = type === SPANS || (!!view && !sampled && hasSpans && type === 'wall');
    const isUntimed = !ofSpans && !sampled;
    // Samples without times count at their upload's start, which may be before a crash's last seconds.
    const first = recording.last_seconds ? -DAY_NS : 0;
    const time: Interval = isUntimed ? [first, recording.duration_ns || 1] : (view ?? sampled ?? whole);
    const source = useFlame(ofSpans ? 'spans/flame' : 'flame', {
        ...stretchOf(recording, time, keys),
        type: ofSpans ? undefined : type,
    });
    const choices = typesOf(recording).map((name): Choice => [name, typeTitle(name)]);
    if (hasSpans) choices.push([SPANS, 'Time in spans']);
    const unnamed = source.data?.coverage.unsymbolized_value;
    const note = [
        view &&
            (isUntimed
                ? 'of the whole recording: these have no times'
                : `in the ${duration(view[1] - view[0])} in view`),
        unnamed && describeUnnamed(unnamed / source.data!.total),
    ]
        .filter(Boolean)
        .join('; ');
    return (
        <Panel
            title={ofSpans ? 'Calls' : 'Samples'}
            note={note}
            class="samples"
            tools={
                <>
                    {choices.length > 1 && (
                        <Select
                            label="Type"
                            value={type}
                            choices={choices}
                            onChange={to => change({ type: to, zoom: '' })}
                        />
                    )}
                    {tools}
                    {sampled && (
                        <button aria-pressed={wantsHeat} onClick={() => change({ chart: wantsHeat ? '' : 'heat' })}>
                            Heat map
                        </button>
                    )}
                    <FlameSearch />
                </>
            }
        >
            {sampled && wantsHeat && (
                <SampleHeat
                    start={recording.start}
                    selection={{ ...stretchOf(recording, sampled, keys), type }}
                    sampled={sampled}
                    view={view}
                />
            )}
            <Loaded query={source}>
                {({ nodes }) =>
                    nodes.length > 1 || nodes[0]?.total ? (
                        <RemoteFlame label="Flame graph" source={source} />
                    ) : (
                        <Empty title={ofSpans ? 'No spans in view' : 'No samples of this type in view'} />
                    )
                }
            </Loaded>
        </Panel>
    );
}

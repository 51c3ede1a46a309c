/* A recording's timeline, and the flame graph of the samples that are in view. */
import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';

import type { Recording } from '../api/recordings';
import { FlameGraph } from '../flame/flame_graph';
import { mergeSamples } from '../flame/from_samples';
import { layOut } from '../flame/tree';
import { duration, formatFor } from '../format/units';
import { SearchBox, Select, type Choice } from '../parts/inputs';
import { Panel } from '../parts/panel';
import { Empty } from '../parts/states';
import { inUsualOrder, typeTitle } from '../parts/type_picker';
import { change, usePlace } from '../state/place';
import { bandsOf, summarise, timesOf } from './bands';
import type { Interval } from './strips';
import { Timeline } from './timeline';
import { readInterval } from './viewport';

function SamplesPanel({ recording, extent }: { recording: Recording; extent: Interval }) {
    const place = usePlace();
    const { timeline: tables, tracks } = recording;
    const types = inUsualOrder(recording.types);
    const type = types.find(({ name }) => name === place.type) ?? types.find(({ total }) => total) ?? types[0]!;
    const [start, end] = readInterval(place.at, extent) ?? extent;
    const tree = useMemo(
        () =>
            layOut(
                mergeSamples(
                    tables,
                    tables.samples!.filter(
                        ({ time_ns = NaN, track }) =>
                            (!place.at || (time_ns >= start && time_ns < end)) &&
                            (!place.track || String(track) === place.track),
                    ),
                    type.name,
                ),
            ),
        [recording, type, place.at, place.track],
    );
    const threads = useMemo(
        () =>
            [...new Set(tables.samples!.map(({ track }) => track))].flatMap((track): Choice[] =>
                track
                    ? [[String(track), `${tracks[track - 1]!.name ?? 'thread'} ${tracks[track - 1]!.thread_id ?? ''}`]]
                    : [],
            ),
        [recording],
    );
    const tools = (
        <>
            <Select
                label="Type"
                value={type.name}
                choices={types.map(({ name }) => [name, typeTitle(name)])}
                onChange={name => change({ type: name, zoom: '' })}
            />
            {threads.length > 1 && (
                <Select
                    label="Thread"
                    value={place.track}
                    choices={[['', 'All'], ...threads]}
                    onChange={track => change({ track, zoom: '' })}
                />
            )}
            <SearchBox label="Find a function" />
        </>
    );
    return (
        <Panel
            title="Samples"
            note={place.at && `in the ${duration(end - start)} in view`}
            tools={tools}
            class="samples"
        >
            {tree.widths[0] ? (
                <FlameGraph
                    tree={tree}
                    label="Flame graph"
                    total={tree.nodes[0]!.total}
                    format={formatFor(type.unit)}
                />
            ) : (
                <Empty title="No samples of this type in view" />
            )}
        </Panel>
    );
}

interface Props {
    recording: Recording;
    title: string;
    tools?: ComponentChildren;
}

export function RecordingPanels({ recording, title, tools }: Props) {
    const { extent, home } = useMemo(() => timesOf(recording), [recording]);
    const bands = useMemo(() => bandsOf(recording, extent), [recording]);
    const hasSamples = Boolean(recording.timeline.samples?.length);
    return (
        <>
            {(bands.length > 0 || !hasSamples) && (
                <Panel title={title} note={summarise(recording)} tools={tools}>
                    {bands.length ? (
                        <Timeline bands={bands} extent={extent} home={home} />
                    ) : (
                        <Empty title="Nothing in this recording has a time to draw it at" />
                    )}
                </Panel>
            )}
            {hasSamples && <SamplesPanel recording={recording} extent={extent} />}
        </>
    );
}

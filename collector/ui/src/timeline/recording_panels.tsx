/* A recording's timeline, with the flame graph and the markers of the stretch and the thread that are in view. */
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';

import type { Recording } from '../api/recordings';
import { shorten } from '../format/long_names';
import { nanosecondsBetween } from '../format/time';
import { Select, type Choice } from '../parts/inputs';
import { Panel } from '../parts/panel';
import { Empty } from '../parts/states';
import { change, usePlace } from '../state/place';
import { bandsOf, isReading, summarise, timesOf } from './bands';
import { FlamePanel } from './flame_panel';
import { placeOfItem } from './layout';
import { MarkersPanel } from './markers_panel';
import { stretchOf } from './stretch';
import type { Interval } from './strips';
import { Timeline } from './timeline';
import { filterFor, keysOf, titleOf, tracksToChoose } from './tracks';
import { around, readInterval, writeInterval } from './viewport';

const CHOICE_LENGTH = 48;

function threadChoices(recording: Recording): Choice[] {
    const tracks = tracksToChoose(recording);
    const names = tracks.map(track => Object.values(titleOf(track, recording.tracks)).join(' · '));
    return tracks.map(({ number }, i) => [
        String(number),
        names[i]!.length > CHOICE_LENGTH ? shorten(names[i]!, names, CHOICE_LENGTH) : names[i]!,
    ]);
}

interface Props {
    recording: Recording;
    title: string;
    tools?: ComponentChildren;
}

export function RecordingPanels({ recording, title, tools }: Props) {
    const place = usePlace();
    const { tracks, timeline: tables } = recording;
    const { extent, home } = useMemo(() => timesOf(recording), [recording]);
    const keys = useMemo(() => keysOf(Number(place.track) || undefined, tracks), [recording, place.track]);
    const bands = useMemo(() => bandsOf(recording, extent, filterFor(keys, tracks)), [keys]);
    const threads = useMemo(() => threadChoices(recording), [recording]);
    const view = readInterval(place.at, extent);
    // The last seconds of a crash are cut out of their recordings, which have more on both sides.
    const whole: Interval = recording.last_seconds ? [0, recording.duration_ns || 1] : [extent[0], extent[1] + 1];

    // Links from other views know a time of day, but not when the recording starts.
    useLayoutEffect(() => {
        if (!place.moment) return;
        const [start, length] = [nanosecondsBetween(recording.start, place.moment), Number(place.length ?? 0)];
        const at = writeInterval(around(start, start + length));
        const item = placeOfItem(bands, place.fold, { start, length, kind: place.kind });
        change({ moment: '', length: '', kind: '', at, ...item }, 'replace');
    }, [place.moment]);

    const picker = threads.length > 1 && (
        <Select
            label="Thread"
            value={place.track}
            choices={[['', 'All'], ...threads]}
            onChange={track => change({ track, zoom: '', item: '', fold: '', offset_markers: '' })}
        />
    );
    const hasFlame = Boolean(tables.samples?.length) || Boolean(tables.spans?.length);
    const hasTimeline = bands.length > 0 || !hasFlame;
    const hasMarkers =
        [tables.spans, tables.pauses, tables.waits].some(rows => rows?.length) ||
        tables.points?.some(point => !isReading(point));
    return (
        <>
            {hasTimeline && (
                <Panel
                    title={title}
                    note={summarise(recording)}
                    tools={
                        <>
                            {picker}
                            {tools}
                        </>
                    }
                >
                    {bands.length ? (
                        <Timeline bands={bands} extent={extent} home={home} />
                    ) : (
                        <Empty title="Nothing in this recording has a time to draw it at" />
                    )}
                </Panel>
            )}
            {hasFlame && !place.moment && (
                <FlamePanel
                    recording={recording}
                    whole={whole}
                    view={view}
                    keys={keys}
                    tools={!hasTimeline && picker}
                />
            )}
            {hasMarkers && !place.moment && (
                <MarkersPanel
                    start={recording.start}
                    stretch={stretchOf(recording, view ?? whole, keys)}
                    isZoomed={!!view}
                    onSelect={({ time, duration_ns, name, kind }) => {
                        const start = nanosecondsBetween(recording.start, time);
                        const sought = { start, length: duration_ns ?? 0, kind, name: kind === 'wait' ? '' : name };
                        const [first, last] = view ?? home;
                        const end = start + sought.length;
                        const at = end < first || start > last ? writeInterval(around(start, end)) : place.at;
                        change({ at, ...placeOfItem(bands, place.fold, sought) }, 'replace');
                        document.querySelector('.timeline')?.scrollIntoView({ block: 'nearest' });
                    }}
                />
            )}
        </>
    );
}

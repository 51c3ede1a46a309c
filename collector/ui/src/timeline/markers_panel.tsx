/* The spans, marks, pauses and waits of the stretch in view, as a list. */
import type { ListedRecord, ListedWait, Records } from '../api/records';
import { shortName } from '../format/names';
import { nanosecondsBetween } from '../format/time';
import { duration } from '../format/units';
import { ListPanel, useListed } from '../parts/list_panel';
import { figureColumn, sorted } from '../parts/table';
import type { Place } from '../state/place';

const KINDS: Record<string, string> = { span: 'Span', mark: 'Mark', pause: 'Pause', wait: 'Lock wait' };
const MILLISECONDS = new Intl.NumberFormat('en-US', { minimumFractionDigits: 3 });

const nameOf = (marker: ListedRecord | ListedWait) =>
    marker.name || ('holder' in marker ? `Blocked by ${shortName(marker.holder)}` : '(unnamed)');

interface Props {
    /** The recording's. */
    start: string;
    stretch: Place;
    isZoomed: boolean;
    onSelect: (marker: ListedRecord) => void;
}

export function MarkersPanel({ start, stretch, isZoomed, onSelect }: Props) {
    const parameters = { ...stretch, kind: Object.keys(KINDS), overlapping: true };
    const listed = useListed<Records>('records', parameters, 'markers', ['start', 'duration', 'name', 'thread']);
    return (
        <ListPanel<Records, ListedRecord>
            title="Markers"
            note={isZoomed && 'in view'}
            search="Find a marker"
            listed={listed}
            read={reply => [reply.records, reply.record_count]}
            empty="None in view"
            onSelect={onSelect}
            columns={[
                {
                    title: 'At',
                    kind: 'text',
                    sort: 'start',
                    show: ({ time }) => `${MILLISECONDS.format(nanosecondsBetween(start, time) / 1e6)} ms`,
                },
                sorted(
                    'duration',
                    figureColumn('Duration', row => row.duration_ns, duration),
                ),
                { title: 'Kind', kind: 'text', show: ({ kind }) => KINDS[kind], minor: true },
                { title: 'Name', kind: 'name', sort: 'name', show: nameOf },
                { title: 'Thread', kind: 'text', sort: 'thread', show: ({ thread }) => thread },
                { title: 'Details', kind: 'name', show: ({ detail }) => <span title={detail}>{detail}</span> },
            ]}
        />
    );
}

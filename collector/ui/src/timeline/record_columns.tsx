/* What lists of single records share: when and whose each is, and the way to its timeline. */
import type { ListedRecord } from '../api/records';
import { moment, secondsOf } from '../format/time';
import type { Column } from '../parts/table';
import { inView, type Place } from '../state/place';

export const timelineOf = ({ recording, labels, time, duration_ns, kind }: ListedRecord): Place =>
    inView(undefined, {
        recording,
        service: labels.service_name,
        kind,
        moment: time,
        length: String(duration_ns ?? 0),
    });

export const whenColumn: Column<ListedRecord> = {
    title: 'When',
    kind: 'text',
    sort: 'start',
    to: timelineOf,
    show: ({ time }) => (
        <>
            {moment(secondsOf(time))}
            <span class="note">{(/\.\d{1,3}/.exec(time)?.[0] ?? '.').padEnd(4, '0')}</span>
        </>
    ),
};

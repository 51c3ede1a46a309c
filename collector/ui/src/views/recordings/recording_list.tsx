/* The recordings that start in the range. */
import type { Header, HiddenRecordings, Recordings } from '../../api/recordings';
import { useQuery } from '../../api/use_query';
import { moment, secondsOf } from '../../format/time';
import { count, duration, plural } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { ListSearch } from '../../parts/list_controls';
import { Panel, Tags } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, sorted, Table, timeColumn, type Column } from '../../parts/table';
import { useList } from '../../state/list';
import { here, inView, usePlace } from '../../state/place';
import { DeleteListed } from './deletion';
import './recording_list.css';

const MAIN_TABLES = ['samples', 'spans', 'render_frames', 'pauses', 'waits', 'crashes'];

const describeTables = ({ tables }: Header) =>
    MAIN_TABLES.filter(name => tables.includes(name))
        .join(', ')
        .replace('_', ' ');

const pageOf = ({ id }: Header) => inView(undefined, { recording: id });

const columnsFor = (recordings: Header[]): (Column<Header> | false)[] => [
    { title: 'Start', sort: 'start', show: ({ start }) => moment(secondsOf(start)), to: pageOf },
    sorted(
        'length',
        figureColumn('Length', row => row.duration_ns || null, duration),
    ),
    { title: 'Service', kind: 'text', sort: 'service', show: row => row.service_name },
    recordings.some(({ file_name }) => file_name) && {
        title: 'File',
        kind: 'text',
        sort: 'file_name',
        show: row => row.file_name ?? '',
    },
    {
        title: 'Labels',
        kind: 'name',
        show: ({ labels }) => <Tags labels={labels} without={['service_name']} among={recordings} />,
    },
    { title: 'Holds', kind: 'text', show: row => <span title={describeTables(row)}>{describeTables(row)}</span> },
    { title: 'Format', kind: 'text', sort: 'format', show: row => row.format },
    sorted(
        'arrival',
        timeColumn('Arrived', row => secondsOf(row.arrival) * 1e9),
    ),
];

function HiddenNotice({
    hidden: { count: total, first_start_ns: first, last_start_ns: last, latest },
}: {
    hidden: HiddenRecordings;
}) {
    const range = { from: String(Math.max(0, Math.floor(first / 1e9) - 1)), until: String(Math.ceil(last / 1e9) + 1) };
    return (
        <p class="notice" role="note" aria-label="Outside the range">
            <span>
                {plural(total, 'recording')} arrived in this range, but {total === 1 ? 'is' : 'are'} dated outside it
                {total === 1 ? ':' : '. The latest is'}{' '}
                <Link to={pageOf(latest)}>{latest.file_name ?? latest.service_name}</Link>, of{' '}
                {moment(secondsOf(latest.start))}.{' '}
                <Link to={here({ ...range, sort: 'arrival', live: '' })}>
                    Show {total === 1 ? 'its' : 'their'} time
                </Link>
            </span>
        </p>
    );
}

export function RecordingList() {
    const { selector, from = 'now-1h', until = 'now' } = usePlace();
    const list = useList('', ['start', 'length', 'service', 'file_name', 'format', 'arrival']);
    const question = { selector, from, until, q: list.parameters.q };
    const query = useQuery<Recordings>('recordings', { ...question, ...list.parameters, hidden: true });
    const body = ({ recordings, recording_count: total, hidden }: Recordings) => {
        const tools = (
            <>
                <ListSearch list={list} label="Find a recording" />
                {total > 0 && <DeleteListed question={question} />}
            </>
        );
        return (
            <>
                {hidden && <HiddenNotice hidden={hidden} />}
                {total || list.search || query.loading ? (
                    <Panel
                        title="Recordings"
                        note={`${count(total)} that start in the range`}
                        class="roomy recordings"
                        tools={tools}
                    >
                        <Table list={list} total={total} rows={recordings} columns={columnsFor(recordings)} />
                    </Panel>
                ) : (
                    <NothingSelected what="recordings" />
                )}
            </>
        );
    };
    return (
        <>
            <CoverageNotice of={[query.data]} />
            <Loaded query={query}>{body}</Loaded>
        </>
    );
}

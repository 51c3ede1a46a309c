import type { Header, Recordings } from '../../api/recordings';
import { useQuery } from '../../api/use_query';
import { moment, secondsOf } from '../../format/time';
import { duration } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { Panel, Tags } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, Table, type Column } from '../../parts/table';
import { here, inView, selectionOf, usePlace } from '../../state/place';

const PAGE_LENGTH = 50;
const MAIN_TABLES = ['samples', 'spans', 'render_frames', 'pauses', 'waits', 'crashes'];

const COLUMNS: Column<Header>[] = [
    {
        title: 'Start',
        order: ({ start }) => secondsOf(start),
        show: ({ id, start }) => <Link to={inView(undefined, { recording: id })}>{moment(secondsOf(start))}</Link>,
    },
    figureColumn('Length', row => row.duration_ns, duration),
    { title: 'Service', kind: 'text', order: row => row.service_name, show: row => row.service_name },
    { title: 'Labels', kind: 'name', show: ({ labels }) => <Tags labels={labels} without={['service_name']} /> },
    {
        title: 'Holds',
        kind: 'text',
        show: ({ tables }) =>
            MAIN_TABLES.filter(name => tables.includes(name))
                .join(', ')
                .replace('_', ' '),
    },
    { title: 'Format', kind: 'text', order: row => row.format, show: row => row.format },
];

export function RecordingList() {
    const place = usePlace();
    const query = useQuery<Recordings>('recordings', {
        ...selectionOf(place),
        cursor: place.cursor,
        limit: PAGE_LENGTH,
    });
    const body = ({ recordings, next_cursor: next }: Recordings) => {
        const tools = (
            <>
                {place.cursor && (
                    <Link class="button" to={here({ cursor: '' })}>
                        Latest
                    </Link>
                )}
                {next && (
                    <Link class="button" to={here({ cursor: next })}>
                        Older
                    </Link>
                )}
            </>
        );
        return !recordings.length && !place.cursor ? (
            <NothingSelected what="recordings" />
        ) : (
            <Panel title="Recordings" note="each opens its timeline" class="roomy" tools={tools}>
                <Table sortKey="sort" sortedBy="Start" rows={recordings} columns={COLUMNS} />
            </Panel>
        );
    };
    return (
        <>
            <CoverageNotice of={[query.data]} />
            <Loaded query={query}>{body}</Loaded>
        </>
    );
}

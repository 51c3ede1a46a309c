/* Who waited for locks, and who held them. */
import type { Contention, HolderActivity, NamedWaits, Waits } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { extentOf, linesOf } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { RemoteFlame, useFlame } from '../../flame/remote_flame';
import { shortName } from '../../format/names';
import { count, duration, percent } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { SearchBox, Segments, type Choice } from '../../parts/inputs';
import { Figures, Panel } from '../../parts/panel';
import { Empty, Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, nameColumn, Table, type Column } from '../../parts/table';
import { change, selectionOf, usePlace } from '../../state/place';
import { functionColumn } from '../../parts/function_column';

const BLAME: Choice[] = [
    ['', 'Direct'],
    ['root', 'End of the chain'],
];
const THREADS: Choice[] = [
    ['', 'All threads'],
    ['true', 'Main threads'],
];

const waitColumns = (whole: number | null): Column<Waits>[] => [
    figureColumn('Waits', row => row.count, count),
    figureColumn('Blocked', row => row.blocked_ns, duration, whole),
    figureColumn('Main thread', row => row.main_thread_blocked_ns, duration),
];

function BlockedChart({ reply }: { reply: Contention }) {
    const lines = [
        ...linesOf(reply, point => (point.blocked_ns ?? 0) - point.main_thread_blocked_ns, 'Other threads'),
        ...linesOf(reply, point => point.main_thread_blocked_ns, 'Main threads'),
    ];
    return (
        <Panel
            title="Time blocked"
            note={`by the waits that began in each ${duration(reply.step_ns)}`}
            class="short-chart"
        >
            <TimeChart label="Time blocked" lines={lines} extent={extentOf(reply, lines)} format={duration} bars />
        </Panel>
    );
}

function BlockedFlame() {
    const place = usePlace();
    const source = useFlame('contention/flame', { ...selectionOf(place), main_thread: place.main_thread });
    const tools = (
        <>
            <Segments
                label="Waiters"
                choices={THREADS}
                value={place.main_thread}
                onChange={only => change({ main_thread: only, zoom: '' })}
            />
            <SearchBox label="Find a function" />
        </>
    );
    return (
        <Panel
            title="From holder to waiter"
            note="holders are above (blocked), waiters below"
            class="samples"
            tools={tools}
        >
            <Loaded query={source}>
                {({ total }) =>
                    total ? <RemoteFlame label="Blocked time" source={source} /> : <Empty title="No such waits" />
                }
            </Loaded>
        </Panel>
    );
}

function activityPanel(title: string, rows: HolderActivity[], sortKey: string) {
    const whole = rows.reduce((sum, row) => sum + (row.duration_ns ?? 0), 0);
    return (
        rows.length > 0 && (
            <Panel title={title} note="while others waited">
                <Table<HolderActivity>
                    sortKey={sortKey}
                    sortedBy="Time"
                    rows={rows}
                    columns={[
                        nameColumn('Name'),
                        figureColumn('Count', row => row.count, count),
                        figureColumn('Time', row => row.duration_ns, duration, whole),
                    ]}
                />
            </Panel>
        )
    );
}

function LockPanels({ reply }: { reply: Contention }) {
    const { blame } = usePlace();
    const columns = waitColumns(reply.blocked_ns);
    const table = (title: string, rows: NamedWaits[]) => (
        <Table<NamedWaits>
            sortKey={`sort_${title.toLowerCase()}`}
            sortedBy="Blocked"
            rows={rows}
            columns={[{ ...functionColumn, title }, ...columns]}
            empty="None has a name"
        />
    );
    const chainColumn: Column<Contention['chains'][number]> = {
        title: 'Chain',
        kind: 'name',
        show: ({ waiter, holders }) => <p class="wraps">{[waiter, ...holders].map(shortName).join(' → ')}</p>,
    };
    return (
        <>
            <Figures
                figures={[
                    { name: 'Blocked', value: duration(reply.blocked_ns) },
                    {
                        name: 'On main threads',
                        value: duration(reply.main_thread_blocked_ns),
                        note: percent(reply.main_thread_blocked_ns, reply.blocked_ns ?? 0),
                    },
                    { name: 'Waits', value: count(reply.count) },
                    { name: 'In chains', value: count(reply.chained) },
                    { name: 'Median wait', value: duration(reply.percentiles.blocked.p50_ns) },
                    { name: 'Longest wait', value: duration(reply.percentiles.blocked.max_ns) },
                ]}
            />
            <BlockedChart reply={reply} />
            <div class="grid two">
                <Panel
                    title="Holders"
                    note="who made others wait"
                    tools={
                        <Segments label="Blame" choices={BLAME} value={blame} onChange={to => change({ blame: to })} />
                    }
                >
                    {table('Holder', blame ? reply.root_holders : reply.holders)}
                </Panel>
                <Panel title="Waiters">{table('Waiter', reply.waiters)}</Panel>
                <Panel title="Chains" note="each waited for the next">
                    <Table
                        sortKey="sort_chains"
                        sortedBy="Blocked"
                        rows={reply.chains}
                        columns={[chainColumn, ...columns]}
                        empty="No holder was itself waiting"
                    />
                </Panel>
                <Panel title="Locks">{table('Lock', reply.locks)}</Panel>
                {activityPanel('Holders’ states', reply.holder_states, 'sort_states')}
                {activityPanel('Holders’ kernel functions', reply.kernel_functions, 'sort_kernel')}
            </div>
            <BlockedFlame />
        </>
    );
}

export function Locks() {
    const query = useQuery<Contention>('contention', { ...selectionOf(usePlace()), step: 'auto' });
    return (
        <>
            <CoverageNotice of={[query.data]} />
            <Loaded query={query}>
                {reply =>
                    reply.count ? (
                        <LockPanels reply={reply} />
                    ) : (
                        <NothingSelected what="lock waits">
                            The C library and Android traces record them. Go’s mutex and block profiles are under
                            Explore.
                        </NothingSelected>
                    )
                }
            </Loaded>
        </>
    );
}

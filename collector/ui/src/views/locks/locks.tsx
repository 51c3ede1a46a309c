/* Who waited for locks, and who held them. */
import type { ComponentChildren } from 'preact';

import type { Contention, Flame, HolderActivity, NamedWaits, Waits } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { extentOf, linesOf } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { FlameSearch } from '../../flame/flame_search';
import { RemoteFlame, useFlame, type FlameSource } from '../../flame/remote_flame';
import { shortName } from '../../format/names';
import { count, duration, percent } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Segments, type Choice } from '../../parts/inputs';
import { ListPanel, useListed } from '../../parts/list_panel';
import { Figures, Panel } from '../../parts/panel';
import { Empty, Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, sorted, type Column } from '../../parts/table';
import { PAGE_ROWS } from '../../state/list';
import { change, selectionOf, usePlace } from '../../state/place';
import { stateTitle } from './states';
import { narrowWaits, useWaits, WaitPanels, type Narrowed } from './waits';

const BLAME: Choice[] = [
    ['', 'Direct'],
    ['root', 'End of the chain'],
];
const THREADS: Choice[] = [
    ['', 'All threads'],
    ['true', 'Main threads'],
];

const WAIT_ORDERS = ['blocked', 'count', 'main_thread', 'name'] as const;

const waitColumns = (whole: number | null): Column<Waits>[] => [
    sorted(
        'count',
        figureColumn('Waits', row => row.count, count),
    ),
    sorted(
        'blocked',
        figureColumn('Blocked', row => row.blocked_ns, duration, whole),
    ),
    sorted(
        'main_thread',
        figureColumn('Main thread', row => row.main_thread_blocked_ns, duration),
    ),
];

function BlockedChart({ reply }: { reply: Contention }) {
    const lines = [
        ...linesOf(reply, point => point.other_threads_blocked_ns, 'Other threads'),
        ...linesOf(reply, point => point.main_thread_blocked_ns, 'Main threads'),
    ];
    return (
        <Panel
            title="Time blocked"
            note={`by the waits that began in each ${duration(reply.step_ns)}`}
            class="short-chart"
        >
            <TimeChart
                label="Time blocked"
                lines={lines}
                extent={extentOf(reply, lines)}
                format={duration}
                why="waits:"
                bars
            />
        </Panel>
    );
}

function BlockedFlame({ source }: { source: FlameSource<Flame> }) {
    const place = usePlace();
    const tools = (
        <>
            <Segments
                label="Waiters"
                choices={THREADS}
                value={place.main_thread}
                onChange={only => change({ main_thread: only, zoom: '' })}
            />
            <FlameSearch />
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

interface SumsProps {
    reply: Contention;
    title: string;
    note?: string;
}

/** A row of these sums narrows the list of waits. */
function Parties({
    reply,
    title,
    note,
    by,
    tools,
}: SumsProps & { by: Exclude<Narrowed, 'chain'>; tools?: ComponentChildren }) {
    const place = usePlace();
    const party = title.slice(0, -1);
    const parameters = { ...selectionOf(place), list: `${by}s` };
    return (
        <ListPanel<Contention, NamedWaits>
            {...{ title, note, tools }}
            search={`Find a ${party.toLowerCase()}`}
            listed={useListed('contention', parameters, party.toLowerCase(), WAIT_ORDERS, reply)}
            // Just after the blame changes, the page is still that of the other list.
            read={page =>
                `${by}s` in page ? [page[`${by}s`], page[`${by}_count`]] : [reply[`${by}s`], reply[`${by}_count`]]
            }
            empty="None has a name"
            isSelected={({ name }) => name === place[by]}
            onSelect={({ name }) => narrowWaits({ [by]: name })}
            columns={[
                { title: party, kind: 'name', sort: 'name', show: ({ name }) => shortName(name) },
                ...waitColumns(reply.blocked_ns),
            ]}
        />
    );
}

type Chain = Contention['chains'][number];
const partiesOf = ({ waiter, holders }: Chain) => [waiter, ...holders];

function Chains({ reply }: { reply: Contention }) {
    const place = usePlace();
    return (
        <ListPanel<Contention, Chain>
            title="Chains"
            note="each waited for the next"
            search="Find a chain"
            listed={useListed('contention', { ...selectionOf(place), list: 'chains' }, 'chains', WAIT_ORDERS, reply)}
            read={page => [page.chains, page.chain_count]}
            empty="No holder was itself waiting"
            isSelected={chain => partiesOf(chain).join('\n') === place.chain}
            onSelect={chain => narrowWaits({ chain: partiesOf(chain).join('\n') })}
            columns={[
                {
                    title: 'Chain',
                    kind: 'name',
                    show: chain => <p class="wraps">{partiesOf(chain).map(shortName).join(' → ')}</p>,
                },
                ...waitColumns(reply.blocked_ns),
            ]}
        />
    );
}

function Activities({ reply, title, of }: SumsProps & { of: 'holder_state' | 'kernel_function' }) {
    const parameters = { ...selectionOf(usePlace()), list: `${of}s` };
    const name = of === 'holder_state' ? 'states' : 'kernel';
    return (
        <ListPanel<Contention, HolderActivity>
            title={title}
            note="while others waited"
            search={of === 'holder_state' ? 'Find a state' : 'Find a kernel function'}
            listed={useListed('contention', parameters, name, ['duration', 'count', 'name'], reply)}
            read={page => [page[`${of}s`], page[`${of}_count`]]}
            columns={[
                { title: 'Name', kind: 'name', sort: 'name', show: ({ name }) => stateTitle(name) },
                sorted(
                    'count',
                    figureColumn('Count', row => row.count, count),
                ),
                sorted(
                    'duration',
                    figureColumn('Time', row => row.duration_ns, duration, reply.blocked_ns),
                ),
            ]}
        />
    );
}

function LockPanels({
    reply,
    waits,
    flame,
}: {
    reply: Contention;
    waits: ComponentChildren;
    flame: ComponentChildren;
}) {
    const { blame } = usePlace();
    const chooseBlame = (to: string) => change({ blame: to, offset_holder: '' });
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
                <Parties
                    reply={reply}
                    title="Holders"
                    by={blame ? 'root_holder' : 'holder'}
                    tools={<Segments label="Blame" choices={BLAME} value={blame} onChange={chooseBlame} />}
                />
                <Parties reply={reply} title="Waiters" note="each row opens its waits" by="waiter" />
            </div>
            {waits}
            <div class="grid two">
                <Chains reply={reply} />
                <Parties reply={reply} title="Locks" by="lock" />
                {reply.holder_state_count > 0 && <Activities reply={reply} title="Holders’ states" of="holder_state" />}
                {reply.kernel_function_count > 0 && (
                    <Activities reply={reply} title="Holders’ kernel functions" of="kernel_function" />
                )}
            </div>
            {flame}
        </>
    );
}

export function Locks() {
    const place = usePlace();
    const query = useQuery<Contention>('contention', { ...selectionOf(place), step: 'auto', limit: PAGE_ROWS });
    const waits = <WaitPanels listed={useWaits()} />;
    const flame = (
        <BlockedFlame
            source={useFlame('contention/flame', { ...selectionOf(place), main_thread: place.main_thread })}
        />
    );
    return (
        <>
            <CoverageNotice of={[query.data]} about="waits" />
            <Loaded query={query}>
                {reply =>
                    reply.count ? (
                        <LockPanels reply={reply} waits={waits} flame={flame} />
                    ) : (
                        <NothingSelected what="lock waits">
                            The C library, JFR and Android traces record them. Go’s mutex and block profiles are under
                            Explore.
                        </NothingSelected>
                    )
                }
            </Loaded>
        </>
    );
}

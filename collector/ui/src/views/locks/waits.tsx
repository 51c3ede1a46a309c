/* Single waits: all, or those behind one row of the sums. The chosen one shows what its holder did. */
import { useLayoutEffect, useRef } from 'preact/hooks';

import type { ListedWait, Records } from '../../api/records';
import { shortName } from '../../format/names';
import { count, duration } from '../../format/units';
import { Link } from '../../parts/link';
import { ListPanel, Narrowing, useListed, type Listed } from '../../parts/list_panel';
import { Facts, Panel, type Fact } from '../../parts/panel';
import { figureColumn, sorted, Table } from '../../parts/table';
import { change, selectionOf, usePlace, type Place } from '../../state/place';
import { timelineOf, whenColumn } from '../../timeline/record_columns';
import { stateTitle } from './states';

/** By their names in the address. A chain has a line for its waiter and for each holder. */
const NARROWINGS = { holder: 'Held by', root_holder: 'Ending at', waiter: 'Of', lock: 'For', chain: 'In' };
export type Narrowed = keyof typeof NARROWINGS;
const NAMES = Object.keys(NARROWINGS) as Narrowed[];

export const narrowWaits = (narrowing: Place): void =>
    change({ ...Object.fromEntries(NAMES.map(name => [name, ''])), wait: '', offset_waits: '', ...narrowing });

export function useWaits(): Listed<Records<ListedWait>> {
    const place = usePlace();
    const { holder, root_holder, waiter, lock: name, chain } = place;
    const narrowing = { holder, root_holder, waiter, name, chain: chain?.split('\n') };
    const orders = ['duration', 'start', 'holder', 'waiter', 'thread'] as const;
    return useListed('records', { ...selectionOf(place), kind: 'wait', ...narrowing }, 'waits', orders);
}

const keyOf = ({ recording, time, duration_ns, thread }: ListedWait) =>
    [recording.slice(0, 8), time, duration_ns, thread].join(' ');

function WaitDetails({ wait }: { wait: ListedWait }) {
    const facts: Fact[] = [
        ['Blocked', duration(wait.duration_ns)],
        ['Lock', wait.name],
        ['Waiter', [wait.waiter, wait.thread].filter(Boolean).join(', on ')],
        ['Holder', [wait.holder, wait.holder_thread].filter(Boolean).join(', on ')],
        ['Service', [wait.labels.service_name, wait.labels.version].filter(Boolean).join(' ')],
    ];
    return (
        <>
            <Facts facts={facts.filter(([, value]) => value)} />
            <Table<ListedWait['holder_states'][number]>
                rows={wait.holder_states}
                empty="The recording does not say what the holder did"
                columns={[
                    {
                        title: 'The holder was',
                        kind: 'name',
                        show: ({ name, kernel_function }) =>
                            kernel_function ? `in the kernel’s ${name}` : stateTitle(name),
                    },
                    figureColumn('Count', row => row.count, count),
                    figureColumn('Time', row => row.duration_ns, duration, wait.duration_ns),
                ]}
            />
        </>
    );
}

export function WaitPanels({ listed }: { listed: Listed<Records<ListedWait>> }) {
    const place = usePlace();
    const by = NAMES.find(name => place[name]);
    const narrowing = by && `${NARROWINGS[by]} ${place[by]!.split('\n').map(shortName).join(' → ')}`;
    const box = useRef<HTMLDivElement>(null);
    useLayoutEffect(() => {
        if (narrowing) box.current!.scrollIntoView({ block: 'nearest' });
    }, [narrowing]);
    const waits = listed.query.data?.records ?? [];
    const chosen = waits.find(wait => keyOf(wait) === place.wait) ?? waits[0];
    return (
        <div class="grid wide-left" ref={box}>
            <ListPanel<Records<ListedWait>, ListedWait>
                title="Waits"
                tools={narrowing && <Narrowing text={narrowing} onLift={() => narrowWaits({})} />}
                search="Find a wait"
                listed={listed}
                read={reply => [reply.records, reply.record_count]}
                empty="No such waits"
                isSelected={wait => wait === chosen}
                onSelect={wait => change({ wait: keyOf(wait) }, 'replace')}
                columns={[
                    whenColumn,
                    sorted(
                        'duration',
                        figureColumn('Blocked', row => row.duration_ns, duration),
                    ),
                    { title: 'Holder', kind: 'name', sort: 'holder', show: ({ holder }) => shortName(holder) },
                    { title: 'Waiter', kind: 'name', sort: 'waiter', show: ({ waiter }) => shortName(waiter) },
                ]}
            />
            <Panel
                title="This wait"
                class="padded"
                tools={
                    chosen && (
                        <Link class="button" to={timelineOf(chosen)}>
                            Timeline
                        </Link>
                    )
                }
            >
                {chosen && <WaitDetails wait={chosen} />}
            </Panel>
        </div>
    );
}

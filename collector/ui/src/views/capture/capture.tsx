/* Orders to running clients: record in more detail for a while, stop, or switch off. */
import { useState } from 'preact/hooks';

import { asError, post, type Parameters } from '../../api/client';
import type { Client, Order, Session } from '../../api/replies';
import { refresh, useQuery } from '../../api/use_query';
import { count, duration, MISSING, plural } from '../../format/units';
import { Select, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { Panel, Tags } from '../../parts/panel';
import { Empty, Loaded } from '../../parts/states';
import { figureColumn, Table, type Column } from '../../parts/table';
import { useRefreshing } from '../../shell/selection_bar';
import { change, inView, usePlace } from '../../state/place';
import { oneOf, withMatcher } from '../../state/selector';
import { timeColumn } from '../crashes/crashes';

const RATES = [100, 250, 500, 1000].map((rate): Choice => [String(rate), `${count(rate)} Hz`]);
const LENGTHS: Choice[] = [
    ['10s', '10 s'],
    ['30s', '30 s'],
    ['1m', '1 min'],
    ['5m', '5 min'],
];
const CLIENTS_MAX = 1000;

const hertz = (rate: number | null) => (rate === null ? MISSING : `${count(rate)} Hz`);
const serviceOf = ({ labels }: Client) => labels.service_name ?? '';
const instanceOf = ({ labels }: Client) => labels.instance ?? '';
const keyOf = (client: Client) => JSON.stringify([serviceOf(client), instanceOf(client)]);

/** One for each service, since a single selector would also take in other services' instances of the same name. */
function selectorsFor(clients: Client[]): string[] {
    return [...new Set(clients.map(serviceOf))].map(service =>
        withMatcher(
            withMatcher('', oneOf('service_name', [service])),
            oneOf('instance', clients.filter(client => serviceOf(client) === service).map(instanceOf)),
        ),
    );
}

function stateOf({ state, order, steering }: Client) {
    if (order) return <span class="badge improved">Capturing</span>;
    return steering ? state : `${state}, refuses orders`;
}

type Send = (parameters: Parameters, selectors: string[]) => void;

function ClientsPanel({ clients, total, send }: { clients: Client[]; total: number; send: Send | undefined }) {
    const { rate = '1000', length = '30s' } = usePlace();
    const [keys, setKeys] = useState<ReadonlySet<string>>(new Set());
    const willing = clients.filter(({ steering }) => steering);
    const chosen = willing.filter(client => keys.has(keyOf(client)));
    const toggle = (client: Client) =>
        setKeys(
            new Set(
                (chosen.includes(client) ? chosen.filter(other => other !== client) : [...chosen, client]).map(keyOf),
            ),
        );
    const order = (title: string, parameters: Parameters, style = '') => (
        <button
            class={style}
            disabled={!send || !chosen.length}
            onClick={() => send?.(parameters, selectorsFor(chosen))}
        >
            {title}
        </button>
    );
    const tools = (
        <>
            <button class="quiet" onClick={() => setKeys(new Set(chosen.length ? [] : willing.map(keyOf)))}>
                {chosen.length ? 'Choose none' : 'Choose all'}
            </button>
            {order('Disable', { action: 'disable' })}
            {order('Enable', { action: 'enable' })}
            <Select label="Rate" choices={RATES} value={rate} onChange={value => change({ rate: value })} />
            <Select label="For" choices={LENGTHS} value={length} onChange={value => change({ length: value })} />
            {order('Start capture', { action: 'capture', rate, for: length }, 'primary')}
        </>
    );
    return (
        <Panel title="Instances" class="roomy" note={`${count(chosen.length)} of ${count(total)} chosen`} tools={tools}>
            <Table<Client>
                sortKey="sort"
                sortedBy="Instance"
                rows={clients}
                columns={[
                    {
                        title: 'Instance',
                        kind: 'text',
                        order: instanceOf,
                        show: client => (
                            <label class="check">
                                <input
                                    type="checkbox"
                                    checked={chosen.includes(client)}
                                    disabled={!client.steering}
                                    onChange={() => toggle(client)}
                                />{' '}
                                {instanceOf(client)}
                            </label>
                        ),
                    },
                    { title: 'Service', kind: 'text', order: serviceOf, show: serviceOf },
                    {
                        title: 'Labels',
                        kind: 'name',
                        show: ({ labels }) => <Tags labels={labels} without={['service_name', 'instance']} />,
                    },
                    { title: 'Library', kind: 'text', show: client => client.library },
                    { title: 'State', kind: 'text', order: client => client.state, show: stateOf },
                    figureColumn('Rate', client => client.rate, hertz),
                    figureColumn('Ceiling', client => client.max_rate, hertz),
                    timeColumn('Last heard', client => client.last_seen_ns),
                ]}
            />
        </Panel>
    );
}

function orderColumns(send: Send | undefined): Column<Order>[] {
    const timeLeft = ({ expires_ns: end }: Order) => end && Math.max(0, Math.round(end / 1e9 - Date.now() / 1e3)) * 1e9;
    const actions = ({ action, selector, created_ns: created }: Order) => (
        <span class="row">
            {action === 'capture' && (
                <Link to={inView('recordings', { selector, from: String(Math.floor(created / 1e9)), until: '' })}>
                    Recordings
                </Link>
            )}
            <button
                disabled={!send}
                onClick={() => send?.({ action: action === 'capture' ? 'stop' : 'enable' }, [selector])}
            >
                {action === 'capture' ? 'Stop' : 'Enable'}
            </button>
        </span>
    );
    return [
        { title: 'Order', kind: 'text', show: ({ action }) => action },
        { title: 'Instances', kind: 'name', show: ({ selector }) => <code>{selector || 'all'}</code> },
        figureColumn('Rate', order => order.rate, hertz),
        timeColumn('Given', order => order.created_ns),
        figureColumn('Time left', timeLeft, duration),
        { title: '', show: order => (order.action === 'capture' || order.action === 'disable') && actions(order) },
    ];
}

export function Capture() {
    useRefreshing(true, 2000);
    const clients = useQuery<{ count: number; clients: Client[] }>('clients', {
        selector: usePlace().selector,
        limit: CLIENTS_MAX,
    });
    const orders = useQuery<{ orders: Order[] }>('orders', {});
    const mayOrder = useQuery<Session>('session', {}).data?.scopes.includes('admin') ?? true;
    const [outcome, setOutcome] = useState<string | Error>();
    const send: Send | undefined = !mayOrder
        ? undefined
        : (parameters, selectors) => {
              void Promise.all(
                  selectors.map(selector => post<{ clients: number }>('orders', { ...parameters, selector })),
              )
                  .then(replies => replies.reduce((sum, reply) => sum + reply.clients, 0))
                  .then(
                      reached => `The order reaches ${plural(reached, 'instance')}, each at its next upload.`,
                      asError,
                  )
                  .then(setOutcome)
                  .then(refresh);
          };
    return (
        <>
            {!mayOrder && <p class="notice">Orders need a token with the scope “admin”.</p>}
            <Loaded query={clients}>
                {reply =>
                    reply.count ? (
                        <ClientsPanel clients={reply.clients} total={reply.count} send={send} />
                    ) : (
                        <Empty title="No running instance matches">
                            <p>
                                Programs that use a Stackwell client library, or run under <code>stackwell run</code>,
                                appear here after their next upload.
                            </p>
                        </Empty>
                    )
                }
            </Loaded>
            {!clients.error && (
                <Panel
                    title="Orders in force"
                    class="roomy"
                    note={
                        outcome instanceof Error ? (
                            <span class="bad" role="alert">
                                {outcome.message}
                            </span>
                        ) : (
                            <span role="status">{outcome}</span>
                        )
                    }
                >
                    <Loaded query={orders}>
                        {reply => <Table sortKey="sort_orders" rows={reply.orders} columns={orderColumns(send)} />}
                    </Loaded>
                </Panel>
            )}
        </>
    );
}

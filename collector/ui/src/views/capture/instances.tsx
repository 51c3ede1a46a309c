/* The running clients. Those that are chosen get one order together, so it holds for all of them or for none. */
import { useState } from 'preact/hooks';

import { asError, get, type Parameters } from '../../api/client';
import type { Client, Clients } from '../../api/steering';
import { useQuery } from '../../api/use_query';
import { count, MISSING } from '../../format/units';
import { Select, type Choice } from '../../parts/inputs';
import { ListSearch } from '../../parts/list_controls';
import { LongName } from '../../parts/long_name';
import { Panel, Tags } from '../../parts/panel';
import { Empty, Loaded } from '../../parts/states';
import { figureColumn, sorted, Table, timeColumn, type Column } from '../../parts/table';
import { useList } from '../../state/list';
import { change, usePlace } from '../../state/place';
import { hertz, type Give } from './orders';

const RATES = [100, 250, 500, 1000].map((rate): Choice => [String(rate), hertz(rate)]);
const LENGTHS: Choice[] = [
    ['10s', '10 s'],
    ['30s', '30 s'],
    ['1m', '1 min'],
    ['5m', '5 min'],
];

const serviceOf = ({ labels }: Client) => labels.service_name ?? '';
const instanceOf = ({ labels }: Client) => labels.instance ?? '';
const keyOf = (client: Client) => JSON.stringify([serviceOf(client), instanceOf(client)]);

function bodyFor(keys: ReadonlySet<string>): Blob {
    const services = new Map<string, string[]>();
    for (const [service, instance] of [...keys].map(key => JSON.parse(key) as [string, string])) {
        if (!services.get(service)?.push(instance)) services.set(service, [instance]);
    }
    return new Blob([JSON.stringify({ instances: Object.fromEntries(services) })], { type: 'application/json' });
}

/** What it last said of itself, and what it has yet to hear. */
function stateOf({ state, order, ordered, steering }: Client) {
    const now = order ? 'capturing' : (state ?? MISSING);
    if (!steering) return `${now}, refuses orders`;
    const next =
        ordered === 'disable'
            ? state !== 'disabled' && 'to be disabled'
            : ordered === 'capture'
              ? !order && 'to capture'
              : (order && 'to stop') || (state === 'disabled' && 'to be enabled');
    return (
        <>
            <span class={order ? 'badge improved' : state === 'disabled' ? 'bad' : undefined}>{now}</span>
            {next && <span class="note">, {next}</span>}
        </>
    );
}

const columnsFor = (clients: Client[]): Column<Client>[] => [
    { title: 'State', kind: 'text', sort: 'state', show: client => <>{stateOf(client)}</> },
    { title: 'Service', kind: 'text', sort: 'service', show: serviceOf },
    {
        title: 'Labels',
        kind: 'name',
        show: ({ labels }) => <Tags labels={labels} without={['service_name', 'instance']} among={clients} />,
    },
    { title: 'Library', kind: 'text', sort: 'library', show: client => client.library ?? MISSING },
    sorted(
        'rate',
        figureColumn('Rate', client => client.rate, hertz),
    ),
    sorted(
        'max_rate',
        figureColumn('Ceiling', client => client.max_rate, hertz),
    ),
    sorted(
        'last_seen',
        timeColumn('Last heard', client => client.last_seen_ns),
    ),
];

function OrderButtons({ isReady, give }: { isReady: boolean; give: (parameters: Parameters) => void }) {
    const { rate = '1000', length = '30s' } = usePlace();
    const button = (title: string, parameters: Parameters, style = '') => (
        <button class={style} disabled={!isReady} onClick={() => give(parameters)}>
            {title}
        </button>
    );
    return (
        <>
            {button('Disable', { action: 'disable' })}
            {button('Enable', { action: 'enable' })}
            <Select label="Rate" choices={RATES} value={rate} onChange={value => change({ rate: value })} />
            <Select label="For" choices={LENGTHS} value={length} onChange={value => change({ length: value })} />
            {button('Start capture', { action: 'capture', rate, for: length }, 'primary')}
        </>
    );
}

function InstancePanel({ selector, give }: { selector: string | undefined; give: Give | undefined }) {
    const list = useList('', ['service', 'instance', 'library', 'state', 'rate', 'max_rate', 'last_seen']);
    const query = useQuery<Clients>('clients', { selector, ...list.parameters });
    /* They stay chosen from one page or search to the next. */
    const [chosen, setChosen] = useState<ReadonlySet<string>>(new Set());
    const [failure, setFailure] = useState<Error>();
    const chooseAll = () => {
        setFailure(undefined);
        get<Clients>('clients', { selector, q: list.parameters.q, limit: 0 }).then(
            ({ clients }) => setChosen(new Set(clients.filter(({ steering }) => steering).map(keyOf))),
            (thrown: unknown) => setFailure(asError(thrown)),
        );
    };
    const toggle = (key: string) =>
        setChosen(new Set(chosen.has(key) ? [...chosen].filter(other => other !== key) : [...chosen, key]));
    const instanceColumn = (names: string[]): Column<Client> => ({
        title: 'Instance',
        kind: 'text',
        sort: 'instance',
        show: client =>
            give ? (
                <label class="check">
                    <input
                        type="checkbox"
                        checked={chosen.has(keyOf(client))}
                        disabled={!client.steering}
                        onChange={() => toggle(keyOf(client))}
                    />
                    <LongName name={instanceOf(client) || '(none)'} among={names} />
                </label>
            ) : (
                instanceOf(client)
            ),
    });
    const body = ({ clients, count: total }: Clients) =>
        total || list.search || query.loading ? (
            <Panel
                title="Instances"
                class="roomy instances"
                note={give ? count(total) : `${count(total)}. Orders need a token with the scope “admin”`}
                tools={<ListSearch list={list} label="Find an instance" />}
            >
                {give && (
                    <div class="ordering row">
                        <button onClick={chosen.size ? () => setChosen(new Set()) : chooseAll}>
                            {chosen.size ? 'Choose none' : 'Choose all'}
                        </button>
                        <span class={failure ? 'bad' : 'note'}>
                            {failure?.message ?? `${count(chosen.size)} chosen`}
                        </span>
                        <OrderButtons
                            isReady={chosen.size > 0}
                            give={parameters => give(parameters, bodyFor(chosen))}
                        />
                    </div>
                )}
                <Table
                    list={list}
                    total={total}
                    rows={clients}
                    columns={[instanceColumn(clients.map(instanceOf)), ...columnsFor(clients)]}
                />
            </Panel>
        ) : (
            <Panel title="Instances" class="instances">
                <Empty title="No running instance matches">
                    <p>
                        Programs that use a Stackwell client library, or run under <code>stackwell run</code>, appear
                        here after their next upload.
                    </p>
                </Empty>
            </Panel>
        );
    return <Loaded query={query}>{body}</Loaded>;
}

/** Another filter starts with none chosen, so that no order goes to instances that cannot be seen. */
export function Instances({ give }: { give: Give | undefined }) {
    const { selector } = usePlace();
    return <InstancePanel key={selector} selector={selector} give={give} />;
}

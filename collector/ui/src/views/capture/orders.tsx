/* The orders in force, and the captures that are over. The collector keeps few of either, so they come whole. */
import type { Parameters } from '../../api/client';
import type { Order, Orders, StandingOrder } from '../../api/steering';
import { useQuery } from '../../api/use_query';
import { count, duration, MISSING, plural } from '../../format/units';
import { Link } from '../../parts/link';
import { Panel } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { figureColumn, minor, Table, timeColumn, type Column } from '../../parts/table';
import type { Place } from '../../state/place';
import { oneOf, withMatcher } from '../../state/selector';

export type Give = (parameters: Parameters, body?: Blob) => void;

/** A stop reaches a capturing client within a second, and its last batch is still part of the capture. */
const LAST_BATCH_SECONDS = 2;
/** More would not fit in an address. */
const LINKED_SERVICES_MAX = 50;

export const hertz = (rate: number | null): string => (rate === null ? MISSING : `${count(rate)} Hz`);

function describeTarget({ selector, instances = {}, instance_count: total }: Order): string {
    const services = Object.keys(instances);
    const names = Object.values(instances).flat();
    if (!total) return selector || 'all';
    const who = total <= 3 ? names.join(', ') : plural(total, 'instance');
    return `${who} of ${services.length <= 2 ? services.join(' and ') : plural(services.length, 'service')} ${selector}`.trim();
}

/** Where an order names too many instances for a filter, their services stand for them. */
function selectorOf({ selector, instances = {}, instance_count: total }: Order): string {
    const services = Object.keys(instances);
    const names = Object.values(instances).flat();
    if (!total || services.length > LINKED_SERVICES_MAX) return selector;
    const ofServices = withMatcher(selector, oneOf('service_name', services));
    return names.length === total ? withMatcher(ofServices, oneOf('instance', [...new Set(names)])) : ofServices;
}

/** What the filter takes in, if that is more than the order was for. */
function describeWidening({ instances = {}, instance_count: total = 0 }: Order): string | undefined {
    if (Object.keys(instances).length > LINKED_SERVICES_MAX) return 'Of all services:';
    return Object.values(instances).flat().length < total ? 'Of their whole services:' : undefined;
}

function DataLinks({ order, isOver }: { order: Order; isOver: boolean }) {
    const data: Place = {
        selector: selectorOf(order),
        from: String(Math.floor(order.created_ns / 1e9)),
        until: isOver ? String(Math.ceil(order.expires_ns! / 1e9) + LAST_BATCH_SECONDS) : undefined,
    };
    const widening = describeWidening(order);
    return (
        <>
            {widening && <span class="note">{widening}</span>}
            <Link to={{ view: 'explore', ...data }}>Profile</Link>{' '}
            <Link to={{ view: 'recordings', ...data }}>Recordings</Link>
        </>
    );
}

const isOverridden = (order: StandingOrder) => order.selected_clients > 0 && order.clients === 0;
const isUndoing = ({ action }: Order) => action === 'stop' || action === 'enable';

function describeReach(order: StandingOrder): string {
    if (isOverridden(order)) return 'none: overridden';
    return order.clients < order.selected_clients
        ? `${count(order.clients)} of ${count(order.selected_clients)}`
        : count(order.clients);
}

const TARGET: Column<Order> = {
    title: 'For',
    kind: 'name',
    show: order => <div class="wraps">{describeTarget(order)}</div>,
};
const RATE = minor(figureColumn<Order, number | null>('Rate', order => order.rate, hertz));
const GIVEN = timeColumn<Order>('Given', order => order.created_ns);

function standingColumns(give: Give | undefined): Column<StandingOrder>[] {
    const actions = (order: StandingOrder) => {
        const isCapture = order.action === 'capture';
        return (
            <span class="row">
                {isCapture && <DataLinks order={order} isOver={false} />}
                {give && (
                    <button onClick={() => give({ action: isCapture ? 'stop' : 'enable', like: order.id })}>
                        {isCapture ? 'Stop' : 'Enable'}
                    </button>
                )}
            </span>
        );
    };
    const timeLeft = (order: StandingOrder) =>
        order.remaining_ns === null || isUndoing(order) || isOverridden(order)
            ? null
            : Math.ceil(order.remaining_ns / 1e9) * 1e9;
    return [
        { title: 'Order', kind: 'text', show: ({ action }) => action },
        TARGET,
        { title: 'Reaches', hint: 'Running instances for which no other order overrides it', show: describeReach },
        RATE,
        GIVEN,
        figureColumn('Time left', timeLeft, duration),
        { title: '', show: order => !isUndoing(order) && actions(order) },
    ];
}

const FINISHED_COLUMNS: Column<Order>[] = [
    TARGET,
    RATE,
    GIVEN,
    figureColumn('Lasted', order => Math.max(0, order.expires_ns! - order.created_ns), duration),
    {
        title: '',
        show: order => (
            <span class="row">
                <DataLinks order={order} isOver />
            </span>
        ),
    },
];

export function OrderPanels({ give }: { give: Give | undefined }) {
    const query = useQuery<Orders>('orders', {});
    const panels = ({ orders, finished }: Orders) => (
        <>
            <Panel title="Orders in force" class="roomy orders" note="whatever the filter">
                <Table rows={orders} columns={standingColumns(give)} />
            </Panel>
            {finished.length > 0 && (
                <Panel title="Finished captures" class="few-rows orders" note="the latest">
                    <Table rows={finished} columns={FINISHED_COLUMNS} />
                </Panel>
            )}
        </>
    );
    return <Loaded query={query}>{panels}</Loaded>;
}

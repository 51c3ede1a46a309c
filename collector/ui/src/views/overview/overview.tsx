/* The fleet: every service's CPU, memory, slow render frames and crashes. */
import type { Recordings } from '../../api/recordings';
import type { Measure, Service, Services } from '../../api/services';
import { useQuery } from '../../api/use_query';
import { extentOf, seriesColour, type Line } from '../../charts/lines';
import { Sparkline } from '../../charts/sparkline';
import { TimeChart } from '../../charts/time_chart';
import { count, MISSING } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { ListSearch } from '../../parts/list_controls';
import { Panel } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { Table, type Column } from '../../parts/table';
import { useList, type List } from '../../state/list';
import { go, inView, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { FindingsFeed } from '../findings/findings';
import { measureLine, MEASURES, type Shown } from './measures';
import { Welcome } from './welcome';
import './overview.css';

const CHART_LINES_MAX = 8;

function FleetPanels({ reply, list }: { reply: Services; list: List }) {
    const { selector } = usePlace();
    const { services, highest } = reply;
    const about = ({ name }: Service, place: Place) =>
        inView(undefined, { ...place, selector: withLabels(selector, { service_name: name }) });

    const charted = MEASURES.flatMap(({ measure }) =>
        highest![measure].services.map(service => ({ service, measure })),
    );
    const names = [...new Set(charted.map(({ service }) => service.name))].sort();
    const lineOf = (service: Service, measure: Measure): Line => ({
        ...measureLine(reply, service, measure),
        // A service keeps one colour in all the charts only while there are enough colours.
        colour:
            reply.selected_count <= CHART_LINES_MAX
                ? seriesColour(Math.max(0, names.indexOf(service.name)))
                : undefined,
    });
    const chartExtent = extentOf(
        reply,
        charted.map(({ service, measure }) => lineOf(service, measure)),
    );
    const rowExtent = extentOf(
        reply,
        services.flatMap(service => MEASURES.map(({ measure }) => lineOf(service, measure))),
    );

    const chart = ({ measure, title, note, none, format, why, opens }: Shown) => {
        const { services: first, service_count: total } = highest![measure];
        const open = (service: Service) => go(about(service, opens(service)));
        return (
            <Panel
                key={title}
                title={title}
                note={total > first.length ? `the ${first.length} highest of ${count(total)} services` : note}
            >
                {first.length ? (
                    <TimeChart
                        label={`${title} by service`}
                        lines={first.map(service => lineOf(service, measure))}
                        extent={chartExtent}
                        format={format}
                        why={why}
                        bars={measure === 'crashes'}
                        onPick={line => open(first.find(({ name }) => name === line.name)!)}
                    />
                ) : (
                    <p class="state small">{none}</p>
                )}
            </Panel>
        );
    };
    const column = ({ measure, title, format, opens }: Shown): Column<Service> => ({
        title,
        sort: measure,
        hint: measure === 'cpu' || measure === 'memory' ? 'The mean while it reported' : undefined,
        show: service => {
            const figure = service[measure];
            if (figure === null || (measure === 'crashes' && !figure))
                return <span class="note">{figure ?? MISSING}</span>;
            const line = lineOf(service, measure);
            return (
                <Link class="trend" to={about(service, opens(service))}>
                    <Sparkline line={{ ...line, colour: line.colour ?? seriesColour(0) }} extent={rowExtent} />
                    <span class={measure === 'crashes' ? 'bad' : ''}>{format(figure)}</span>
                </Link>
            );
        },
    });
    const nameColumn: Column<Service> = {
        title: 'Service',
        kind: 'name',
        sort: 'name',
        show: ({ name }) => name,
        to: service => about(service, { view: 'service' }),
    };
    const found = reply.service_count < reply.selected_count ? `${count(reply.service_count)} of ` : '';
    return (
        <>
            <CoverageNotice of={[reply]} />
            <div class="grid two fleet">{MEASURES.map(chart)}</div>
            <Panel
                title="Services"
                class="roomy two-lines services"
                note={found + count(reply.selected_count)}
                tools={<ListSearch list={list} label="Find a service" />}
            >
                <Table
                    list={list}
                    total={reply.service_count}
                    rows={services}
                    columns={[nameColumn, ...MEASURES.map(column)]}
                />
            </Panel>
        </>
    );
}

/** Tells a collector that has nothing at all from a selection that misses what it has. */
function NoServices() {
    const any = useQuery<Recordings>('recordings', { from: 0, limit: 1 });
    return (
        <Loaded query={any}>
            {({ recordings }) => (recordings.length ? <NothingSelected what="data" /> : <Welcome />)}
        </Loaded>
    );
}

export function Overview() {
    const list = useList('', ['cpu', 'memory', 'slow', 'crashes', 'name']);
    const query = useQuery<Services>('services', {
        ...selectionOf(usePlace()),
        ...list.parameters,
        points: true,
        highest: CHART_LINES_MAX,
    });
    return (
        <>
            <FindingsFeed />
            <Loaded query={query}>
                {reply => (reply.selected_count ? <FleetPanels reply={reply} list={list} /> : <NoServices />)}
            </Loaded>
        </>
    );
}

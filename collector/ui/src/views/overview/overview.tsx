/* The fleet: every service's CPU, memory, slow render frames and crashes. */
import type { Recordings } from '../../api/recordings';
import { useLoaded, useQuery } from '../../api/use_query';
import { slowShare } from '../../charts/lines';
import { Sparkline } from '../../charts/sparkline';
import { TimeChart } from '../../charts/time_chart';
import { bytes, cores, count, MISSING, percent, type Format } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { Panel } from '../../parts/panel';
import { Failure, Loaded, NothingSelected } from '../../parts/states';
import { Table, type Column } from '../../parts/table';
import { go, inView, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { FindingsFeed } from '../findings/findings';
import { loadFleet, meanOf, sumOf, type Fleet, type Measure, type Service } from './fleet';
import { Welcome } from './welcome';
import './overview.css';

const CHART_LINES_MAX = 8;

interface Shown {
    measure: Measure;
    title: string;
    note: string;
    none: string;
    format: Format;
    figure: (service: Service) => number | null;
    opens: (service: Service) => Place;
}

const MEASURES: Shown[] = [
    {
        measure: 'cpu',
        title: 'CPU',
        note: 'all instances together',
        none: 'No CPU profiles',
        format: cores,
        figure: ({ cpu }) => meanOf(cpu),
        opens: () => ({ view: 'explore', type: 'cpu' }),
    },
    {
        measure: 'memory',
        title: 'Memory',
        note: 'in use',
        none: 'No heap profiles or memory gauges',
        format: bytes,
        figure: ({ memory }) => meanOf(memory),
        opens: ({ hasHeapProfile }) =>
            hasHeapProfile ? { view: 'explore', type: 'inuse_space' } : { view: 'recordings' },
    },
    {
        measure: 'slow',
        title: 'Slow render frames',
        note: 'the share over budget',
        none: 'No render frames',
        format: percent,
        figure: ({ frames }) => (frames ? slowShare(frames) : null),
        opens: () => ({ view: 'smoothness' }),
    },
    {
        measure: 'crashes',
        title: 'Crashes',
        note: '',
        none: 'No crashes',
        format: count,
        figure: ({ crashes }) => sumOf(crashes),
        opens: () => ({ view: 'crashes' }),
    },
];

function FleetPanels({ fleet: { services, extent, answers, failures } }: { fleet: Fleet }) {
    const { selector } = usePlace();
    const about = ({ name }: Service, place: Place) =>
        inView(undefined, { ...place, selector: withLabels(selector, { service_name: name }) });

    const chart = ({ measure, title, note, none, format, figure, opens }: Shown) => {
        const having = services.filter(service => service[measure]).sort((a, b) => figure(b)! - figure(a)!);
        // A service keeps one colour in all the charts only while there are enough colours.
        const lines = having
            .slice(0, CHART_LINES_MAX)
            .map(({ [measure]: line }) =>
                services.length > CHART_LINES_MAX ? { ...line!, colour: undefined } : line!,
            );
        const open = (service: Service) => go(about(service, opens(service)));
        return (
            <Panel
                key={title}
                title={title}
                note={having.length > lines.length ? `the ${lines.length} highest of ${having.length} services` : note}
            >
                {failures[measure] ? (
                    <Failure error={failures[measure]} />
                ) : lines.length ? (
                    <TimeChart
                        label={`${title} by service`}
                        lines={lines}
                        extent={extent}
                        format={format}
                        bars={measure === 'crashes'}
                        onPick={line => open(having[lines.indexOf(line)]!)}
                    />
                ) : (
                    <p class="state small">{none}</p>
                )}
            </Panel>
        );
    };
    const column = ({ measure, title, format, figure, opens }: Shown): Column<Service> => ({
        title,
        order: figure,
        hint: measure === 'cpu' || measure === 'memory' ? 'The mean while it reported' : undefined,
        show: service =>
            service[measure] ? (
                <Link class="trend" to={about(service, opens(service))}>
                    <Sparkline line={service[measure]} extent={extent} />
                    <span class={measure === 'crashes' ? 'bad' : ''}>{format(figure(service)!)}</span>
                </Link>
            ) : (
                <span class="note">{measure === 'crashes' && !failures.crashes ? 0 : MISSING}</span>
            ),
    });
    const nameColumn: Column<Service> = {
        title: 'Service',
        kind: 'name',
        order: ({ name }) => name,
        show: service => <Link to={about(service, { view: 'explore' })}>{service.name}</Link>,
    };
    return (
        <>
            <CoverageNotice of={answers} />
            <div class="grid two fleet">{MEASURES.map(chart)}</div>
            <Panel title="Services" class="roomy" note={count(services.length)}>
                <Table sortKey="sort" sortedBy="CPU" rows={services} columns={[nameColumn, ...MEASURES.map(column)]} />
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
    const selection = selectionOf(usePlace());
    const query = useLoaded(selection, signal => loadFleet(selection, signal));
    return (
        <>
            <FindingsFeed />
            <Loaded query={query}>
                {fleet => (fleet.services.length ? <FleetPanels fleet={fleet} /> : <NoServices />)}
            </Loaded>
        </>
    );
}

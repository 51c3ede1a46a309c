/* One service: its cost, findings, releases, memory, stutter and crashes. Each part is a query of its own. */
import type { Growth, Routes } from '../../api/costs';
import type { Releases } from '../../api/releases';
import type { Service, Services } from '../../api/services';
import { useQuery } from '../../api/use_query';
import { extentOf } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { cores, duration, MISSING } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { ListPanel, useListed } from '../../parts/list_panel';
import { Figures, Panel, type Figure } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { inView, selectionOf, usePlace } from '../../state/place';
import { serviceOf, withLabels } from '../../state/selector';
import { ReleaseHealthPanel } from '../crashes/release_health';
import { FindingsFeed } from '../findings/findings';
import { measureLine, MEASURES } from '../overview/measures';
import { cutNote, GrowthPanel, RoutesPanel, useGrowth, useRoutes } from './costs';
import { ReleasesPanel, useReleases } from './releases';
import './service.css';

function figuresOf(service: Service, routes: Routes | undefined): Figure[] {
    const figures: Figure[] = MEASURES.filter(({ measure }) => service[measure] !== null).map(
        ({ measure, title, note, format }) => ({
            name: title,
            value: format(service[measure]!),
            note,
            bad: measure === 'crashes' && Boolean(service.crashes),
        }),
    );
    if (routes?.cpu_per_request != null)
        figures.splice(1, 0, {
            name: routes.counter === 'requests' ? 'CPU per request' : `CPU per unit of ${routes.counter}`,
            value: duration(routes.cpu_per_request),
            note: cutNote(routes.measured),
        });
    return figures;
}

function Charts({ reply, service }: { reply: Services; service: Service }) {
    const drawn = MEASURES.map(shown => ({ ...shown, line: measureLine(reply, service, shown.measure) })).filter(
        ({ line }) => line.points.length,
    );
    const lines = drawn.map(({ line }) => line);
    const extent = extentOf(reply, lines);
    return (
        <div class="service-parts">
            {drawn.map(({ measure, title, format, why, opens, line }) => (
                <Panel key={title} title={title} tools={<Link to={inView(undefined, opens(service))}>Details</Link>}>
                    <TimeChart
                        label={`${title} over time`}
                        lines={[{ ...line, name: title }]}
                        extent={extent}
                        format={format}
                        why={why}
                        bars={measure === 'crashes'}
                    />
                </Panel>
            ))}
        </div>
    );
}

/** Says how to get the parts that are missing. */
function Gaps(props: { service: Service; releases?: Releases; routes?: Routes; growth?: Growth; isSearched: boolean }) {
    const { service, releases, routes, growth } = props;
    const hasCpu = service.cpu !== null;
    const gaps = [
        !hasCpu && 'Cost needs CPU profiles, from a client library, “stackwell run” or a scrape target.',
        releases?.release_count === 0 && 'Releases and their verdicts need the label “version” on uploads.',
        hasCpu &&
            routes?.route_count === 0 &&
            !props.isSearched &&
            'Cost by route needs the label “route” on samples. The Python and JavaScript libraries’ middleware sets it.',
        hasCpu && routes?.counter === null && 'Cost per request needs a counter such as “requests”.',
        growth?.snapshots === 0 && 'Memory growth needs heap profiles, of the type “inuse_space”.',
    ].filter(Boolean);
    if (!gaps.length) return null;
    return (
        <Panel title="Not in this selection">
            <ul class="service-gaps note">
                {gaps.map(gap => (
                    <li>{gap}</li>
                ))}
            </ul>
        </Panel>
    );
}

function ServicePage({ name }: { name: string }) {
    const query = useQuery<Services>('services', { ...selectionOf(usePlace()), points: true });
    const [releases, routes, growth] = [useReleases(), useRoutes(), useGrowth()];
    const service = query.data?.services[0];
    return (
        <>
            <div class="row service-name">
                <h1>{name}</h1>
                <Link class="button" to={inView('explore')}>
                    Its profiles
                </Link>
                {service?.cpu != null && (
                    <Link class="button" to={inView('functions', { list: 'libraries' })}>
                        Its libraries
                    </Link>
                )}
            </div>
            <Loaded query={query}>
                {reply =>
                    service ? (
                        <>
                            <CoverageNotice of={[reply]} />
                            <Figures figures={figuresOf(service, routes.query.data)} />
                        </>
                    ) : (
                        <NothingSelected what="data" />
                    )
                }
            </Loaded>
            <FindingsFeed />
            <ReleasesPanel {...releases} />
            {service && !query.error && <Charts reply={query.data!} service={service} />}
            <div class="service-parts">
                <RoutesPanel listed={routes} />
                <GrowthPanel listed={growth} />
            </div>
            <ReleaseHealthPanel />
            {service && (
                <Gaps
                    service={service}
                    releases={releases.listed.data}
                    routes={routes.query.data}
                    growth={growth.query.data}
                    isSearched={Boolean(routes.list.search)}
                />
            )}
        </>
    );
}

function ChooseService() {
    const place = usePlace();
    const listed = useListed<Services>('services', selectionOf(place), '', ['cpu', 'name']);
    if (listed.query.data?.selected_count === 0) return <NothingSelected what="data" />;
    return (
        <ListPanel<Services, Service>
            title="Choose a service"
            search="Find a service"
            listed={listed}
            read={reply => [reply.services, reply.service_count]}
            columns={[
                {
                    title: 'Service',
                    kind: 'name',
                    sort: 'name',
                    show: ({ name }) => name,
                    to: ({ name }) =>
                        inView('service', { selector: withLabels(place.selector, { service_name: name }) }),
                },
                { title: 'CPU', sort: 'cpu', show: ({ cpu }) => (cpu === null ? MISSING : cores(cpu)) },
            ]}
        />
    );
}

export function ServiceView() {
    const name = serviceOf(usePlace().selector);
    return name ? <ServicePage key={name} name={name} /> : <ChooseService />;
}

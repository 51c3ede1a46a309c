/* What a service's routes cost, and where its memory grows. */
import type { GrowingSite, Growth, Measured, RouteCost, Routes, Stretch } from '../../api/costs';
import { useQuery } from '../../api/use_query';
import { shortName } from '../../format/names';
import { bytes, count, duration, percent, plural } from '../../format/units';
import { ListPanel, type Listed } from '../../parts/list_panel';
import { useList } from '../../state/list';
import { inView, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';

const PAGE_ROWS = 10;

function useShortList<Reply>(path: string, orders: readonly [string, ...string[]]): Listed<Reply> {
    const list = useList(path, orders, PAGE_ROWS);
    return { list, query: useQuery<Reply>(path, { ...selectionOf(usePlace()), ...list.parameters }) };
}

export const useRoutes = () => useShortList<Routes>('routes', ['cpu', 'requests', 'cpu_per_request', 'route']);
export const useGrowth = () => useShortList<Growth>('growth', ['rate', 'bytes', 'name']);

/** In whole seconds. An answer's numbers are too long to keep every nanosecond. */
export const timesOf = ({ from_ns, until_ns }: Stretch) => ({
    from: String(Math.floor(from_ns / 1e9 + 1e-4)),
    until: String(Math.ceil(until_ns / 1e9 - 1e-4)),
});

export const cutNote = ({ from_ns, until_ns, cut }: Measured): string =>
    cut ? `in the last ${duration(until_ns - from_ns)} with data` : '';

/** Explore, for the time that the figure is of. */
const explore = (measured: Measured, place: Place): Place =>
    inView('explore', { ...(measured.cut && { ...timesOf(measured), live: '' }), ...place });

/** A list that a search has emptied stays, so that the search can be undone. */
export const isWorthShowing = <Reply,>({ list, query }: Listed<Reply>, total: number | undefined): boolean =>
    Boolean(total) || Boolean(query.error) || (Boolean(query.data) && (Boolean(list.search) || query.loading));

export function RoutesPanel({ listed }: { listed: Listed<Routes> }) {
    const { selector } = usePlace();
    const { data } = listed.query;
    if (!isWorthShowing(listed, data?.route_count)) return null;
    return (
        <ListPanel<Routes, RouteCost>
            title="Routes"
            note={data && cutNote(data.measured)}
            search="Find a route"
            listed={listed}
            read={reply => [reply.routes, reply.route_count]}
            columns={[
                {
                    title: 'Route',
                    kind: 'name',
                    sort: 'route',
                    show: row => row.route ?? '(no route)',
                    to: ({ route }) =>
                        explore(data!.measured, {
                            type: 'cpu',
                            selector: withLabels(selector, { route: route ?? '' }),
                        }),
                },
                {
                    title: 'CPU',
                    sort: 'cpu',
                    share: row => row.cpu / data!.cpu,
                    show: row => (
                        <>
                            {duration(row.cpu)} <span class="share">{percent(row.cpu, data!.cpu)}</span>
                        </>
                    ),
                },
                Boolean(data?.counter) && {
                    title: 'Requests',
                    sort: 'requests',
                    minor: true,
                    show: row => count(row.requests || null),
                },
                Boolean(data?.counter) && {
                    title: 'Per request',
                    sort: 'cpu_per_request',
                    show: row => duration(row.cpu_per_request),
                },
            ]}
        />
    );
}

export function GrowthPanel({ listed }: { listed: Listed<Growth> }) {
    const { data } = listed.query;
    if (!isWorthShowing(listed, data?.snapshots)) return null;
    const whose = ({ examined, instances }: Growth) =>
        examined < instances
            ? `per instance, in the ${examined} of ${count(instances)} that grew most`
            : 'per instance';
    return (
        <ListPanel<Growth, GrowingSite>
            title="Memory growth"
            note={data && [whose(data), cutNote(data.measured)].filter(Boolean).join(', ')}
            search="Find a site"
            listed={listed}
            read={reply => [reply.sites, reply.site_count]}
            empty={
                data && !data.examined
                    ? `It takes six heap profiles of one instance, and the selection has ${plural(data.snapshots, 'profile')} in all`
                    : 'No allocation site grew'
            }
            columns={[
                {
                    title: 'Allocation site',
                    kind: 'name',
                    sort: 'name',
                    show: row => shortName(row.name),
                    to: row => explore(data!.measured, { type: 'inuse_space', function: row.name }),
                },
                {
                    title: 'An hour',
                    sort: 'rate',
                    hint: '“Steady” is a site that kept rising, as a leak does',
                    show: row => (
                        <>
                            {row.steady && <span class="badge regressed">Steady</span>} +{bytes(row.bytes_per_hour)}
                        </>
                    ),
                },
                { title: 'Holds', sort: 'bytes', minor: true, show: row => bytes(row.bytes) },
            ]}
        />
    );
}

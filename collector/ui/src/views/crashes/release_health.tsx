/* Each release's crash-free sessions and users. */
import type { Health, ReleaseHealth } from '../../api/crashes';
import { useQuery } from '../../api/use_query';
import { count, MISSING } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { ListSearch } from '../../parts/list_controls';
import { Panel } from '../../parts/panel';
import { Failure } from '../../parts/states';
import { Table } from '../../parts/table';
import { useList } from '../../state/list';
import { here, selectionOf, usePlace } from '../../state/place';
import { serviceOf, withLabels } from '../../state/selector';

/** Rounded down, so that only a release without crashes has 100%. */
const crashFree = (share: number | null): string =>
    share === null ? MISSING : `${Math.floor(share * 1e4 + 1e-9) / 100}%`;

const ORDERS = ['release', 'service', 'sessions', 'crashed', 'crash_free_sessions', 'users', 'crash_free_users'];
const PAGE_ROWS = 10;

/** Nothing, if no release has sessions. One service's come newest first, and in a fleet those that crash most. */
export function ReleaseHealthPanel() {
    const place = usePlace();
    const isOneService = Boolean(serviceOf(place.selector));
    const list = useList('health', [isOneService ? 'release' : 'crashed', ...ORDERS], PAGE_ROWS);
    const { data, error, loading } = useQuery<Health>('releases/health', { ...selectionOf(place), ...list.parameters });
    if (error) return <Failure error={error} />;
    if (!data || (!data.release_count && !list.search && !loading)) return null;
    const narrowed = ({ service_name, version }: ReleaseHealth) =>
        version === null ? undefined : here({ selector: withLabels(place.selector, { service_name, version }) });
    return (
        <Panel title="Release health" class="release-health" tools={<ListSearch list={list} label="Find a release" />}>
            <CoverageNotice of={[data]} />
            <Table<ReleaseHealth>
                list={list}
                total={data.release_count}
                rows={data.releases}
                columns={[
                    {
                        title: 'Release',
                        kind: isOneService ? 'name' : 'text',
                        sort: 'release',
                        hint: 'By service, and then newest first',
                        show: row => row.version ?? MISSING,
                        to: narrowed,
                    },
                    !isOneService && { title: 'Service', kind: 'name', sort: 'service', show: row => row.service_name },
                    {
                        title: 'Sessions',
                        hint: "Each instance of Stackwell's own libraries is one session",
                        sort: 'sessions',
                        minor: !isOneService,
                        show: row => `${count(row.sessions)}${row.source === 'instances' ? ' (instances)' : ''}`,
                    },
                    { title: 'Crashed', sort: 'crashed', minor: true, show: row => count(row.crashed) },
                    {
                        title: 'Crash-free sessions',
                        sort: 'crash_free_sessions',
                        show: row => crashFree(row.crash_free_sessions),
                    },
                    { title: 'Users', sort: 'users', minor: true, show: row => count(row.users || null) },
                    {
                        title: 'Crash-free users',
                        sort: 'crash_free_users',
                        minor: true,
                        show: row => crashFree(row.crash_free_users),
                    },
                ]}
            />
        </Panel>
    );
}

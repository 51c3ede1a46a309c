/* Each release's crash-free sessions and users. */
import type { Health, ReleaseHealth } from '../../api/crashes';
import { useQuery } from '../../api/use_query';
import { count, MISSING } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { Panel } from '../../parts/panel';
import { Failure } from '../../parts/states';
import { figureColumn, Table } from '../../parts/table';
import { here, selectionOf, usePlace } from '../../state/place';
import { withLabels } from '../../state/selector';

/** Rounded down, so that only a release without crashes has 100%. */
const crashFree = (share: number | null): string =>
    share === null ? MISSING : `${Math.floor(share * 1e4 + 1e-9) / 100}%`;

/** Nothing, if no release has sessions. */
export function ReleaseHealthPanel() {
    const place = usePlace();
    const { data, error } = useQuery<Health>('releases/health', { ...selectionOf(place), limit: 0 });
    if (error) return <Failure error={error} />;
    if (!data?.releases.length) return null;
    const release = ({ service_name, version }: ReleaseHealth) =>
        version === null ? (
            MISSING
        ) : (
            <Link to={here({ selector: withLabels(place.selector, { service_name, version }), offset: '' })}>
                {version}
            </Link>
        );
    return (
        <Panel title="Release health" class="few-rows" note="newest first">
            <CoverageNotice of={[data]} />
            <Table<ReleaseHealth>
                sortKey="sort_health"
                rows={data.releases}
                columns={[
                    { title: 'Release', kind: 'name', show: release },
                    { title: 'Service', kind: 'text', show: row => row.service_name, order: row => row.service_name },
                    {
                        title: 'Sessions',
                        hint: "Each instance of Stackwell's own libraries is one session",
                        order: row => row.sessions,
                        show: row => `${count(row.sessions)}${row.source === 'instances' ? ' (instances)' : ''}`,
                    },
                    figureColumn('Crashed', row => row.crashed, count),
                    figureColumn('Crash-free sessions', row => row.crash_free_sessions, crashFree),
                    figureColumn('Users', row => row.users || null, count),
                    figureColumn('Crash-free users', row => row.crash_free_users, crashFree),
                ]}
            />
        </Panel>
    );
}

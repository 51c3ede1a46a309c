/* Render frames by cause, by holder and by release, and the slowest one by one. */
import type { ListedRenderFrame, Records } from '../../api/records';
import type { FrameCause, Frames } from '../../api/replies';
import { count, duration, MISSING, percent } from '../../format/units';
import { ListPanel, Narrowing, useListed, type Listed } from '../../parts/list_panel';
import { figureColumn, sorted, type Column } from '../../parts/table';
import { change, selectionOf, usePlace } from '../../state/place';
import { whenColumn } from '../../timeline/record_columns';

export const CAUSE_ORDERS = ['over_budget', 'count', 'over_budget_share', 'mean_work', 'name'] as const;
const HOLDER_ORDERS = ['count', 'over_budget', 'over_budget_share', 'mean_work', 'name'] as const;
const RELEASE_ORDERS = ['over_budget_share', 'count', 'labels', 'p50_work', 'p99_work'] as const;
const NO_CAUSE = '(no cause)';

const slowColumn = sorted<{ over_budget_share: number | null }>(
    'over_budget_share',
    figureColumn(
        'Slow',
        row => row.over_budget_share,
        share => (share === null ? MISSING : percent(share)),
        1,
    ),
);
const countColumn = sorted<{ count: number }>(
    'count',
    figureColumn('Render frames', row => row.count, count),
);

const causeColumns = (title: string, show: (row: FrameCause) => string): Column<FrameCause>[] => [
    { title, kind: 'name', sort: 'name', show },
    countColumn,
    sorted(
        'over_budget',
        figureColumn('Over budget', row => row.over_budget, count),
    ),
    slowColumn,
    sorted(
        'mean_work',
        figureColumn('Mean work', row => row.mean_work_ns, duration),
    ),
];

const chooseCause = (row?: FrameCause) =>
    change({ cause: row?.name, uncaused: row?.name === '' ? 'true' : '', offset_slowest: '' });

export function Causes({ frames }: { frames: Frames }) {
    const place = usePlace();
    const parameters = { ...selectionOf(place), list: 'causes', uncaused: true };
    return (
        <ListPanel<Frames, FrameCause>
            title="Causes"
            note="why render frames ran"
            search="Find a cause"
            listed={useListed('frames', parameters, 'causes', CAUSE_ORDERS, frames)}
            read={reply => [reply.causes, reply.cause_count]}
            isSelected={({ name }) => (name ? name === place.cause : !!place.uncaused)}
            onSelect={chooseCause}
            columns={causeColumns('Cause', ({ name }) => name || NO_CAUSE)}
        />
    );
}

export function Holders({ frames }: { frames: Frames }) {
    const parameters = { ...selectionOf(usePlace()), list: 'holders' };
    return (
        <ListPanel<Frames, FrameCause>
            title="Holders"
            note="who kept them running"
            search="Find a holder"
            listed={useListed('frames', parameters, 'holders', HOLDER_ORDERS, frames)}
            read={reply => [reply.holders, reply.holder_count]}
            columns={causeColumns('Holder', ({ name, held }) => `${name} (${held})`)}
        />
    );
}

export function useReleases(): Listed<Frames> {
    const parameters = { ...selectionOf(usePlace()), group_by: 'service_name,version', list: 'groups' };
    return useListed('frames', parameters, 'releases', RELEASE_ORDERS);
}

export function Releases({ listed }: { listed: Listed<Frames> }) {
    return (
        <ListPanel<Frames, NonNullable<Frames['groups']>[number]>
            title="Releases"
            search="Find a release"
            listed={listed}
            read={reply => [reply.groups!, reply.group_count!]}
            columns={[
                {
                    title: 'Release',
                    kind: 'name',
                    sort: 'labels',
                    show: row => Object.values(row.labels).join(' ').trim(),
                },
                countColumn,
                slowColumn,
                sorted(
                    'p50_work',
                    figureColumn('Median', row => row.percentiles.work.p50_ns, duration),
                ),
                sorted(
                    'p99_work',
                    figureColumn('99th', row => row.percentiles.work.p99_ns, duration),
                ),
            ]}
        />
    );
}

export function useSlowest(): Listed<Records<ListedRenderFrame>> {
    const place = usePlace();
    const parameters = { ...selectionOf(place), kind: 'render_frame', cause: place.cause, uncaused: place.uncaused };
    return useListed('records', parameters, 'slowest', ['duration', 'start']);
}

export function Slowest({ listed }: { listed: Listed<Records<ListedRenderFrame>> }) {
    const place = usePlace();
    const cause = place.uncaused ? NO_CAUSE : place.cause;
    return (
        <ListPanel<Records<ListedRenderFrame>, ListedRenderFrame>
            title="Slowest render frames"
            note="each opens its timeline"
            tools={cause && <Narrowing text={cause} onLift={() => chooseCause()} />}
            search="Find a render frame"
            listed={listed}
            read={reply => [reply.records, reply.record_count]}
            columns={[
                whenColumn,
                sorted(
                    'duration',
                    figureColumn('Work', row => row.duration_ns, duration),
                ),
                figureColumn('Budget', row => row.budget_ns, duration),
                { title: 'Service', kind: 'name', show: ({ labels }) => labels.service_name },
                { title: 'Release', kind: 'text', show: ({ labels }) => labels.version ?? MISSING },
            ]}
        />
    );
}

/* Render frames against their budget, and what lay behind the slow ones. */
import type { FrameCause, Frames, FrameTotals, NamedSpans, Pauses, SlowFrame, Spans } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { extentOf, linesOf, slowShare, type Line } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { moment, secondsOf } from '../../format/time';
import { count, duration, percent, plural } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { Figures, Panel } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, nameColumn, Table, type Column } from '../../parts/table';
import { inView, selectionOf, usePlace } from '../../state/place';

const CURVES = [
    ['p50_ns', 'Median', 'series-0'],
    ['p95_ns', '95th percentile', 'series-2'],
    ['max_ns', 'Slowest', 'series-1'],
] as const;

function FrameCharts({ frames }: { frames: Frames }) {
    const work = CURVES.flatMap(([member, name, colour]) =>
        linesOf(frames, point => point.percentiles.work[member] || null, name).map(
            (line): Line => ({ ...line, colour }),
        ),
    );
    const slow = linesOf(frames, point => point.over_budget, 'Over budget').map(line => ({ ...line, colour: 'bad' }));
    const extent = extentOf(frames, work);
    // Replies state budgets only for the slowest render frames. One line is drawn if those agree.
    const [budget, otherBudget] = new Set(frames.slowest.flatMap(frame => frame.budget_ns ?? []));
    const limit = budget && !otherBudget ? { value: budget, name: `Budget, ${duration(budget)}` } : undefined;
    const { p50_ns: median, max_ns: slowest } = frames.percentiles.work;
    const logarithmic = slowest! > 10 * (budget ?? median!);
    const tools = frames.over_budget > 0 && (
        <>
            <Link class="button" to={inView('compare', { cohort: 'over_budget' })}>
                Compare with the rest
            </Link>
            <Link class="button primary" to={inView('explore', { cohort: 'over_budget' })}>
                Flame graph of the slow ones
            </Link>
        </>
    );
    return (
        <div class="grid two">
            <Panel title="Work per render frame" note={logarithmic && 'on a logarithmic scale'}>
                <TimeChart
                    label="Work per render frame"
                    lines={work}
                    extent={extent}
                    format={duration}
                    limit={limit}
                    logarithmic={logarithmic}
                />
            </Panel>
            <Panel title="Over budget" tools={tools}>
                <TimeChart label="Render frames over budget" lines={slow} extent={extent} format={count} bars />
            </Panel>
        </div>
    );
}

const causeColumns = (title: string): Column<FrameCause>[] => [
    { ...nameColumn(title), show: ({ name, held }) => (held ? `${name} (${held})` : name) },
    figureColumn('Render frames', row => row.count, count),
    figureColumn('Over budget', row => row.over_budget, count),
    figureColumn('Slow', row => row.over_budget / row.count, percent, 1),
    figureColumn('Mean work', row => row.work_ns / row.count, duration),
];

const SLOWEST_COLUMNS: Column<SlowFrame>[] = [
    {
        title: 'When',
        kind: 'name',
        order: ({ time }) => time,
        show: ({ recording, time, work_ns }) => (
            <Link to={inView(undefined, { recording, moment: time, length: String(work_ns) })}>
                {moment(secondsOf(time))}
                <span class="note">{/\.\d{1,3}/.exec(time)?.[0].padEnd(4, '0')}</span>
            </Link>
        ),
    },
    figureColumn('Work', row => row.work_ns, duration),
    figureColumn('Budget', row => row.budget_ns, duration),
];

function Releases() {
    const query = useQuery<Frames>('frames', {
        ...selectionOf(usePlace()),
        group_by: 'service_name,version',
        limit: 1,
    });
    const table = ({ groups = [] }: Frames) => (
        <Table<FrameTotals & { name: string }>
            sortKey="sort_releases"
            sortedBy="Slow"
            rows={groups.map(group => ({ ...group, name: Object.values(group.labels).join(' ').trim() }))}
            columns={[
                nameColumn('Release'),
                figureColumn('Render frames', row => row.count, count),
                figureColumn('Slow', slowShare, share => (share === null ? count(share) : percent(share)), 1),
                figureColumn('Median', row => row.percentiles.work.p50_ns, duration),
                figureColumn('99th', row => row.percentiles.work.p99_ns, duration),
            ]}
        />
    );
    return (
        <Panel title="Releases">
            <Loaded query={query}>{table}</Loaded>
        </Panel>
    );
}

function FramePanels({ frames }: { frames: Frames }) {
    const { work } = frames.percentiles;
    return (
        <>
            <Figures
                figures={[
                    {
                        name: 'Render frames',
                        value: count(frames.count),
                        note: frames.unfinished ? `and ${count(frames.unfinished)} unfinished` : '',
                    },
                    {
                        name: 'Over budget',
                        value: count(frames.over_budget),
                        bad: frames.over_budget > 0,
                        note: frames.with_budget
                            ? percent(frames.over_budget, frames.with_budget)
                            : 'none has a budget',
                    },
                    { name: 'Median work', value: duration(work.p50_ns) },
                    { name: '95th percentile', value: duration(work.p95_ns) },
                    { name: '99th percentile', value: duration(work.p99_ns) },
                    { name: 'Slowest', value: duration(work.max_ns) },
                ]}
            />
            <FrameCharts frames={frames} />
            <div class="grid two">
                <div class="column">
                    <Panel title="Causes" note="why render frames ran">
                        <Table
                            sortKey="sort_causes"
                            sortedBy="Over budget"
                            rows={frames.causes}
                            columns={causeColumns('Cause')}
                            empty="No render frame states a cause"
                        />
                    </Panel>
                    {frames.holders.length > 0 && (
                        <Panel title="Holders" note="who kept them running">
                            <Table sortKey="sort_holders" rows={frames.holders} columns={causeColumns('Holder')} />
                        </Panel>
                    )}
                    <Releases />
                </div>
                <Panel title="Slowest render frames" note="each opens its timeline">
                    <Table sortKey="sort_slowest" sortedBy="Work" rows={frames.slowest} columns={SLOWEST_COLUMNS} />
                </Panel>
            </div>
        </>
    );
}

const spanTable = ({ spans }: Spans) => (
    <Table<NamedSpans>
        sortKey="sort_spans"
        sortedBy="Self time"
        rows={spans}
        empty="No spans"
        columns={[
            { ...nameColumn('Span'), show: ({ name }) => <Link to={inView('explore', { span: name })}>{name}</Link> },
            figureColumn('Count', row => row.count, count),
            figureColumn(
                'Self time',
                row => row.self_wall_ns,
                duration,
                spans.reduce((sum, row) => sum + (row.self_wall_ns ?? 0), 0),
            ),
            figureColumn('Median', row => row.percentiles.wall.p50_ns, duration),
            figureColumn('Longest', row => row.percentiles.wall.max_ns, duration),
        ]}
    />
);

const pauseTable = ({ pauses, total_ns }: Pauses) => (
    <Table<Pauses['pauses'][number]>
        sortKey="sort_pauses"
        sortedBy="Total"
        rows={pauses}
        empty="No pauses"
        columns={[
            nameColumn('Pause'),
            figureColumn('Count', row => row.count, count),
            figureColumn('Total', row => row.total_ns, duration, total_ns),
            figureColumn('Median', row => row.percentiles.duration.p50_ns, duration),
            figureColumn('Longest', row => row.percentiles.duration.max_ns, duration),
        ]}
    />
);

export function Smoothness() {
    const selection = selectionOf(usePlace());
    const frames = useQuery<Frames>('frames', { ...selection, step: 'auto' });
    const spans = useQuery<Spans>('spans', selection);
    const pauses = useQuery<Pauses>('pauses', selection);
    const hidden = spans.data && spans.data.name_count - spans.data.spans.length;
    return (
        <>
            <CoverageNotice of={[frames.data, spans.data, pauses.data]} />
            <Loaded query={frames}>
                {reply =>
                    reply.count ? (
                        <FramePanels frames={reply} />
                    ) : (
                        <NothingSelected what="render frames">
                            Client libraries record them, and browsers’ and games’ traces hold them.
                        </NothingSelected>
                    )
                }
            </Loaded>
            {!frames.error && (
                <div class="grid two">
                    <Panel
                        title="Spans"
                        note={`each opens its flame graph${hidden ? `; ${plural(hidden, 'smaller one')} left out` : ''}`}
                    >
                        <Loaded query={spans}>{spanTable}</Loaded>
                    </Panel>
                    <Panel title="Pauses">
                        <Loaded query={pauses}>{pauseTable}</Loaded>
                    </Panel>
                </div>
            )}
        </>
    );
}

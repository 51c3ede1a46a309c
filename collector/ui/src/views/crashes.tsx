/* Crashes over time, and their groups. */
import type { CrashCounts, CrashGroup, CrashList } from '../api/crashes';
import { useQuery } from '../api/use_query';
import { extentOf, inWiderSteps, linesOf, type Extent } from '../charts/lines';
import { TimeChart } from '../charts/time_chart';
import { placeOf, searchFor } from '../format/names';
import { ago, moment, secondsOf } from '../format/time';
import { count, MISSING, plural } from '../format/units';
import { CoverageNotice } from '../parts/coverage';
import { SearchBox, Segments, type Choice } from '../parts/inputs';
import { Link } from '../parts/link';
import { Panel } from '../parts/panel';
import { Loaded, NothingSelected } from '../parts/states';
import { figureColumn, Table, type Column } from '../parts/table';
import { change, inView, selectionOf, usePlace } from '../state/place';
import { withLabels } from '../state/selector';
import { MissingSymbolsPanel } from './missing_symbols';

const GROUPS_MAX = 1000;
const KINDS: Choice[] = [
    ['', 'All'],
    ['false', 'Unhandled'],
    ['true', 'Handled'],
];

export function GroupBadges({ group }: { group: CrashGroup }) {
    return (
        <>
            {group.new_in_release && <span class="badge regressed">New in {group.first_release}</span>}
            {group.needs_symbols && <span class="badge">Needs symbols</span>}
            {group.unreadable && <span class="badge">Unreadable</span>}
        </>
    );
}

export function timeColumn<Row>(title: string, read: (row: Row) => number): Column<Row> {
    return { title, order: read, show: row => <span title={moment(read(row) / 1e9)}>{ago(read(row) / 1e9)}</span> };
}

export function describeReleases({ releases }: CrashGroup): string {
    const more = releases.length > 3 ? ` and ${releases.length - 3} more` : '';
    return (
        releases
            .slice(0, 3)
            .map(({ version }) => version)
            .join(', ') + more || MISSING
    );
}

const groupColumns = (whole: number): Column<CrashGroup>[] => [
    {
        title: 'Group',
        kind: 'name',
        order: ({ title }) => title,
        show: group => (
            <>
                <Link to={inView('crashes', { crash: group.latest_crash })}>
                    <b>{group.title}</b>
                </Link>{' '}
                <GroupBadges group={group} />
                <p class="note">{[placeOf(group.file, group.line), group.message].filter(Boolean).join(' · ')}</p>
            </>
        ),
    },
    { title: 'Service', kind: 'text', order: group => group.service_name, show: group => group.service_name },
    { title: 'Releases', kind: 'text', show: describeReleases },
    figureColumn('Crashes', group => group.count, count, whole),
    figureColumn('Instances', group => group.instances, count),
    timeColumn('First seen', group => group.first_seen_ns),
    timeColumn('Last seen', group => group.last_seen_ns),
];

/** The axis is the whole range, since the time without crashes matters as much. */
function CountChart({ reply }: { reply: CrashCounts }) {
    const { selector } = usePlace();
    const all = linesOf(reply, point => point.count);
    const until = secondsOf(reply.until);
    const extent: Extent = [secondsOf(reply.from) || Math.min(extentOf(reply, all)[0], until - 60), until];
    return (
        <TimeChart
            label="Crashes"
            lines={all.map(line => inWiderSteps(line, extent))}
            extent={extent}
            format={count}
            bars
            onPick={({ labels }) => change({ selector: withLabels(selector, labels) })}
        />
    );
}

export function Crashes() {
    const place = usePlace();
    const list = useQuery<CrashList>('crashes', { ...selectionOf(place), handled: place.handled, limit: GROUPS_MAX });
    const counts = useQuery<CrashCounts>('crashes/counts', {
        ...selectionOf(place),
        step: 'auto',
        group_by: 'service_name',
    });
    const matches = searchFor(place.search) ?? (() => true);
    const tools = (
        <>
            <Segments label="Kind" choices={KINDS} value={place.handled} onChange={handled => change({ handled })} />
            <SearchBox label="Find a crash" />
        </>
    );
    const body = (reply: CrashList) =>
        !reply.count && !place.handled ? (
            <NothingSelected what="crashes" />
        ) : (
            <>
                <Panel
                    title="Crashes"
                    class="short-chart"
                    note={counts.data && `${count(counts.data.count)}, by service`}
                >
                    <Loaded query={counts}>{found => <CountChart reply={found} />}</Loaded>
                </Panel>
                <Panel
                    title="Groups"
                    class="roomy"
                    tools={tools}
                    note={`${plural(reply.count, 'crash', 'crashes')} in ${plural(reply.group_count, 'group')}`}
                >
                    <Table
                        sortKey="sort"
                        sortedBy="Crashes"
                        columns={groupColumns(reply.count)}
                        empty="No group matches"
                        rows={reply.groups.filter(({ title, message }) => matches(`${title} ${message ?? ''}`))}
                    />
                </Panel>
            </>
        );
    return (
        <>
            <CoverageNotice of={[list.data]} />
            <Loaded query={list}>{body}</Loaded>
            {!list.error && <MissingSymbolsPanel />}
        </>
    );
}

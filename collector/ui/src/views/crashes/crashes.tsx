/* Crashes over time, and their groups. The collector filters, sorts and pages them, and the chart is of the same reply. */
import { useState } from 'preact/hooks';

import type { CrashCounts, CrashGroup, CrashList } from '../../api/crashes';
import { useQuery } from '../../api/use_query';
import { extentOf, inWiderSteps, linesOf, type Extent } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { placeOf } from '../../format/names';
import { ago, moment, secondsOf } from '../../format/time';
import { count, MISSING, plural } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Segments, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { ListSearch } from '../../parts/list_controls';
import { Panel } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, sorted, Table, type Column } from '../../parts/table';
import { useList } from '../../state/list';
import { change, inView, selectionOf, usePlace, type Place } from '../../state/place';
import { withLabels } from '../../state/selector';
import { GroupBadges, Triage, useMayTriage } from './crash_triage';
import { MissingSymbolsPanel } from './missing_symbols';
import { ReleaseHealthPanel } from './release_health';
import './crashes.css';

const KINDS: Choice[] = [
    ['', 'All'],
    ['false', 'Unhandled'],
    ['true', 'Handled'],
];
const AGES: Choice[] = [
    ['', 'Any release'],
    ['true', 'New in the latest'],
];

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

/** The group's page keeps to the same selection. Without a `from` it would show all time. */
const pageOf = (group: CrashGroup, { from = 'now-1h', handled }: Place): Place =>
    inView('crashes', { crash_group: group.id, crash: group.latest_crash ?? '', from, handled });

const groupColumns = (whole: number, place: Place): Column<CrashGroup>[] => [
    {
        title: 'Group',
        sort: 'title',
        kind: 'name',
        show: group => {
            const summary = [placeOf(group.file, group.line), group.message].filter(Boolean).join(' · ');
            return (
                <>
                    <div class="crash-title">
                        <Link to={pageOf(group, place)}>
                            <b>{group.title}</b>
                        </Link>{' '}
                        <GroupBadges group={group} />
                    </div>
                    <p class="note" title={summary}>
                        {summary}
                    </p>
                </>
            );
        },
    },
    { title: 'Service', kind: 'text', sort: 'service', show: group => group.service_name },
    { title: 'Releases', kind: 'text', show: describeReleases },
    sorted(
        'count',
        figureColumn('Crashes', group => group.count, count, whole),
    ),
    sorted(
        'users',
        figureColumn('Users', group => group.users || null, count),
    ),
    { title: 'Instances', sort: 'instances', show: group => count(group.instances || null) },
    sorted(
        'first_seen',
        timeColumn('First seen', group => group.first_seen_ns),
    ),
    sorted(
        'last_seen',
        timeColumn('Last seen', group => group.last_seen_ns ?? group.first_seen_ns),
    ),
];

/** The axis is the whole range, since the time without crashes matters as much. */
function axisOf(reply: CrashCounts | CrashList): Extent {
    const until = secondsOf(reply.until);
    const lines = linesOf<{ count: number }>(reply, point => point.count);
    return [secondsOf(reply.from) || Math.min(extentOf(reply, lines)[0], until - 60), until];
}

/** A step for the chart that suits all the selected crashes, and so stays the same whatever the filters. */
function stepFor(counts: CrashCounts): string {
    const line = { name: '', labels: {}, stepSeconds: counts.step_ns / 1e9, points: [] };
    return `${Math.round(1000 * inWiderSteps(line, axisOf(counts)).stepSeconds)}ms`;
}

function CountChart({ reply }: { reply: CrashList }) {
    const { selector } = usePlace();
    return (
        <TimeChart
            label="Crashes"
            lines={linesOf(reply, point => point.count)}
            extent={axisOf(reply)}
            format={count}
            bars
            onPick={({ labels }) => change({ selector: withLabels(selector, labels), offset: '' })}
        />
    );
}

const useGroupList = () => useList('', ['count', 'users', 'first_seen', 'last_seen', 'instances', 'title', 'service']);

function Filters({ states }: Pick<CrashList, 'states'>) {
    const place = usePlace();
    const filter = (label: string, name: string, choices: Choice[]) => (
        <Segments
            label={label}
            choices={choices}
            value={place[name]}
            onChange={value => change({ [name]: value, offset: '' })}
        />
    );
    return (
        <>
            {filter('State', 'state', [
                ['', `Open ${count(states.open)}`],
                ['resolved', `Resolved ${count(states.resolved)}`],
                ['ignored', `Ignored ${count(states.ignored)}`],
                ['any', 'Any state'],
            ])}
            {filter('Kind', 'handled', KINDS)}
            {filter('Age', 'new', AGES)}
            <ListSearch list={useGroupList()} label="Find a crash" />
        </>
    );
}

function Groups({ reply }: { reply: CrashList }) {
    const place = usePlace();
    /* They stay chosen from one page or search to the next, so that any two can be merged. */
    const [chosen, setChosen] = useState<CrashGroup[]>([]);
    const isChosen = (group: CrashGroup) => chosen.some(({ id }) => id === group.id);
    const choice: Column<CrashGroup> | false = useMayTriage() && {
        title: '',
        show: group => (
            <input
                type="checkbox"
                aria-label={`Choose ${group.title}`}
                checked={isChosen(group)}
                onChange={() =>
                    setChosen(isChosen(group) ? chosen.filter(({ id }) => id !== group.id) : [...chosen, group])
                }
            />
        ),
    };
    return (
        <Panel
            title="Groups"
            class="roomy crash-groups"
            tools={<Filters states={reply.states} />}
            note={`${plural(reply.count, 'crash', 'crashes')} in ${plural(reply.group_count, 'group')}`}
        >
            {chosen.length > 0 && (
                <div class="chosen row">
                    <button class="quiet" title="Choose none" onClick={() => setChosen([])}>
                        {plural(chosen.length, 'group')} chosen ×
                    </button>
                    <Triage groups={chosen} onDone={() => setChosen([])} />
                </div>
            )}
            <Table
                list={useGroupList()}
                total={reply.group_count}
                columns={[choice, ...groupColumns(reply.count, place)]}
                empty="No group matches"
                rows={reply.groups}
            />
        </Panel>
    );
}

export function Crashes() {
    const place = usePlace();
    const counts = useQuery<CrashCounts>('crashes/counts', { ...selectionOf(place), step: 'auto', limit: 1 });
    const { parameters } = useGroupList();
    const question = counts.data && {
        ...selectionOf(place),
        state: place.state === 'any' ? undefined : (place.state ?? 'open'),
        handled: place.handled,
        new: place.new,
        ...parameters,
        step: stepFor(counts.data),
    };
    const answer = useQuery<CrashList>('crashes', question);
    const list = { ...answer, error: counts.error ?? (counts.loading ? undefined : answer.error) };
    const body = (reply: CrashList) =>
        counts.data?.count === 0 ? (
            <NothingSelected what="crashes" />
        ) : (
            <>
                <Panel title="Crashes" class="short-chart" note={`${count(reply.count)}, by service`}>
                    <CountChart reply={reply} />
                </Panel>
                <Groups reply={reply} />
            </>
        );
    return (
        <>
            <CoverageNotice of={[list.data]} />
            {!list.error && <ReleaseHealthPanel />}
            <Loaded query={list}>{body}</Loaded>
            {!list.error && <MissingSymbolsPanel />}
        </>
    );
}

/* Crashes over time, and their groups. The collector filters, sorts and pages them, and the chart is of the same reply. */
import { useState } from 'preact/hooks';

import type { CrashGroup, CrashList } from '../../api/crashes';
import { useQuery } from '../../api/use_query';
import { extentOf, linesOf, type Extent } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { placeOf } from '../../format/names';
import { secondsOf } from '../../format/time';
import { count, MISSING, plural } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Segments, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { ListSearch } from '../../parts/list_controls';
import { LongName, wrappable } from '../../parts/long_name';
import { Panel } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, minor, sorted, Table, timeColumn, type Column } from '../../parts/table';
import { useList } from '../../state/list';
import { change, inView, selectionOf, usePlace, type Place } from '../../state/place';
import { useCan } from '../../state/session';
import { withLabels } from '../../state/selector';
import { GroupBadges, Triage } from './crash_triage';
import { MissingSymbolsPanel } from './missing_symbols';
import { ReleaseHealthPanel } from './release_health';
import './crashes.css';

const SERIES_MAX = 7;
const KINDS: Choice[] = [
    ['', 'All'],
    ['false', 'Unhandled'],
    ['true', 'Handled'],
];
const AGES: Choice[] = [
    ['', 'Any release'],
    ['true', 'New in the latest'],
];

/** What a group's newest release leaves out. */
export const otherReleases = ({ releases }: CrashGroup): string =>
    releases.length > 1 ? `and ${count(releases.length - 1)} more` : '';

/** The group's page keeps to the same selection. Without a `from` it would show all time. */
const pageOf = (group: CrashGroup, { from = 'now-1h', handled }: Place): Place =>
    inView('crashes', {
        crash_group: group.id,
        crash: group.latest_crash ?? '',
        service: group.service_name,
        from,
        handled,
    });

const mainColumns = (whole: number, place: Place): Column<CrashGroup>[] => [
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
                            <b>{wrappable(group.title)}</b>
                        </Link>{' '}
                        <GroupBadges group={group} />
                    </div>
                    <p class="note crash-service">{group.service_name}</p>
                    <p class="note" title={summary}>
                        {summary}
                    </p>
                </>
            );
        },
    },
    sorted(
        'count',
        figureColumn('Crashes', group => group.count, count, whole),
    ),
];

const MINOR_COLUMNS: Column<CrashGroup>[] = [
    { title: 'Service', kind: 'text', sort: 'service', show: group => group.service_name },
    {
        title: 'Releases',
        kind: 'text',
        show: group => (
            <div title={group.releases.map(({ version }) => version).join(', ')}>
                <LongName name={group.releases[0]?.version ?? MISSING} />
                <p class="note">{otherReleases(group)}</p>
            </div>
        ),
    },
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
function axisOf(reply: CrashList): Extent {
    const until = secondsOf(reply.until);
    const lines = linesOf<{ count: number }>(reply, point => point.count);
    return [secondsOf(reply.from) || Math.min(extentOf(reply, lines)[0], until - 60), until];
}

function CountChart({ reply }: { reply: CrashList }) {
    const { selector } = usePlace();
    return (
        <TimeChart
            label="Crashes"
            why="crashes:"
            lines={linesOf(reply, point => point.count, 'All others')}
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
    const choice: Column<CrashGroup> | false = useCan('triage') && {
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
            class="crash-groups"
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
                columns={[choice, ...mainColumns(reply.count, place), ...MINOR_COLUMNS.map(minor)]}
                empty="No group matches"
                rows={reply.groups}
            />
        </Panel>
    );
}

export function Crashes() {
    const place = usePlace();
    const { parameters } = useGroupList();
    const list = useQuery<CrashList>('crashes', {
        ...selectionOf(place),
        state: place.state === 'any' ? undefined : (place.state ?? 'open'),
        handled: place.handled,
        new: place.new,
        ...parameters,
        step: 'auto',
        series: SERIES_MAX,
    });
    /* An empty answer to a narrower question must leave the controls that widen it. */
    const isNarrowed = Boolean(place.handled ?? place.new ?? place.search) || list.loading;
    const body = (reply: CrashList) =>
        !isNarrowed && Object.values(reply.states).every(groups => groups === 0) ? (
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
            <Loaded query={list}>{body}</Loaded>
            {!list.error && <ReleaseHealthPanel />}
            {!list.error && <MissingSymbolsPanel />}
        </>
    );
}

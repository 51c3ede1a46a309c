/* A group, and one of its crashes: its stack, its event, and what the instance did in its last seconds. */
import type { Crash, GroupDetails } from '../../api/crashes';
import type { Recording } from '../../api/recordings';
import { useQuery, type Query } from '../../api/use_query';
import { ago, moment } from '../../format/time';
import { bytes, count, MISSING } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Icon } from '../../parts/icon';
import { DownloadMenu, Segments, type Choice } from '../../parts/inputs';
import { Link } from '../../parts/link';
import { wrappable } from '../../parts/long_name';
import { Facts, Figures, Panel, Tags, type Fact } from '../../parts/panel';
import { Failure, Loaded } from '../../parts/states';
import { useLasting } from '../../state/lasting';
import { change, here, inView, usePlace } from '../../state/place';
import { useCan } from '../../state/session';
import { RecordingPanels } from '../../timeline/recording_panels';
import { CrashEvent } from './crash_event';
import { Explanation, Occurrences, TagShares, useOccurrenceList } from './crash_group';
import { CrashStack } from './crash_stack';
import { GroupBadges, Triage } from './crash_triage';
import { otherReleases } from './crashes';

const TAG_VALUES = 5;
const LENGTHS: Choice[] = [
    ['1s', '1 s'],
    ['', '10 s'],
    ['60s', '1 min'],
];

function LastSeconds({ crash }: { crash: Crash }) {
    const { last } = usePlace();
    const query = useQuery<Recording>(`crashes/${crash.id}/timeline`, { last, service: crash.labels.service_name });
    const tools = (
        <Segments
            label="How long"
            choices={LENGTHS}
            value={last}
            onChange={length => change({ last: length, at: '', item: '', fold: '' })}
        />
    );
    return (
        <Loaded query={query}>
            {recording => (
                <>
                    <CoverageNotice of={[recording]} />
                    <RecordingPanels recording={recording} title="The last seconds" tools={tools} />
                </>
            )}
        </Loaded>
    );
}

function Heading({ crash, group }: { crash?: Crash; group?: GroupDetails }) {
    const files = (crash?.attachments ?? []).map(({ number, name, size }) => ({
        title: `${name} (${bytes(size)})`,
        path: `crashes/${crash?.id}/attachment`,
        parameters: { number },
    }));
    const mayTriage = useCan('triage');
    return (
        <header class="heading crash-heading">
            <div>
                <h1>
                    <Link to={inView('crashes')}>Crashes</Link> / {wrappable(group?.title ?? crash?.group.title ?? '')}{' '}
                    {group && <GroupBadges group={group} />}
                </h1>
                {crash?.message && <p class="message">{crash.message}</p>}
                {crash?.threads.map(
                    ({ cause, name }, position) =>
                        cause && (
                            <p class="message cause">
                                Caused by <Link to={here({ thread: String(position), frame: '' })}>{name}</Link>
                            </p>
                        ),
                )}
                {crash && <Tags labels={crash.labels} />}
                {group?.note && (
                    <p class="group-note">
                        <Icon name="note" /> {group.note}
                    </p>
                )}
                {group && mayTriage && <Triage groups={[group]} />}
            </div>
            {files.length > 0 && <DownloadMenu title="Download" files={files} />}
        </header>
    );
}

function GroupFigures({ group }: { group: GroupDetails }) {
    return (
        <Figures
            figures={[
                { name: 'Crashes in the group', value: count(group.count) },
                { name: 'Users', value: count(group.users || null) },
                { name: 'Instances', value: count(group.instances || null) },
                { name: 'Releases', value: group.releases[0]?.version ?? MISSING, note: otherReleases(group) },
                { name: 'First seen', value: ago(group.first_seen_ns / 1e9) },
                { name: 'Last seen', value: group.last_seen_ns === null ? MISSING : ago(group.last_seen_ns / 1e9) },
            ]}
        />
    );
}

function CrashFacts({ crash }: { crash: Crash }) {
    const facts: Fact[] = [
        ['When', moment(crash.time_ns / 1e9)],
        ['Handled', crash.handled ? 'Yes' : 'No'],
        ['Format', crash.format],
        ...(crash.address ? [['Address', crash.address] satisfies Fact] : []),
        ...Object.entries(crash.annotations).map(([name, value]): Fact => [name, String(value)]),
    ];
    return (
        <Panel title="This crash" class="padded">
            <Facts facts={facts} />
        </Panel>
    );
}

/** The service, if it is known, spares the collector a search of all the others. */
const useCrash = (id: string | null | undefined, service: string | undefined): Query<Crash> =>
    useQuery<Crash>(`crashes/${encodeURIComponent(id ?? '')}`, id ? { service } : undefined);

/** The address names a group, a crash, or both. A crash leads to the group that it is in now, and a group to its latest
 * crash. The panels stay in place from one crash to the next, and with them the scroll and the focus. */
export function CrashReport() {
    const { crash: crashId, crash_group, service, selector, from = 0, until, handled } = usePlace();
    const named = useCrash(crashId, service);
    const groupId = named.data?.group.id ?? crash_group;
    const isAhead = named.data && named.data.time_ns / 1e6 > Date.now();
    const end = until ?? (isAhead ? Math.ceil(named.data!.time_ns / 1e9) + 1 : undefined);
    const { reverse, offset, limit } = useOccurrenceList();
    const page = { sort: reverse ? 'oldest' : 'newest', offset, limit, tags: TAG_VALUES };
    const groupQuery = useQuery<GroupDetails>(
        `crashes/groups/${encodeURIComponent(groupId ?? '')}`,
        groupId ? { selector, from, until: end, handled, ...page } : undefined,
    );
    const group = groupQuery.data;
    const latest = useCrash(crashId && named.data ? undefined : group?.latest_crash, group?.service_name);
    const crash = named.data ?? (named.error ? undefined : latest.data);
    const error = named.error ?? groupQuery.error ?? latest.error;
    useLasting({ crash: crash?.id, until: String(end ?? 'now') });
    if (!crash && !group) return <Loaded query={{ loading: true, error }}>{() => null}</Loaded>;
    return (
        <>
            <Heading crash={crash} group={group} />
            {error && <Failure error={error} />}
            <CoverageNotice of={[group]} />
            {crash?.unreadable && (
                <p class="notice">
                    <Icon name="warning" /> The report is unreadable: {crash.unreadable}
                </p>
            )}
            {group && <GroupFigures group={group} />}
            <div class="grid wide-left crash-page">
                <div class="column">
                    {crash && <CrashStack crash={crash} />}
                    {crash && <CrashEvent crash={crash} />}
                    {group && group.tags.length > 0 && <TagShares group={group} />}
                </div>
                <div class="column">
                    {group && <Occurrences group={group} current={crash?.id} />}
                    {crash && <CrashFacts crash={crash} />}
                    {group?.grouping && <Explanation grouping={group.grouping} />}
                </div>
            </div>
            {crash && Boolean(crash.labels.instance ?? crash.annotations.profiler_id) && <LastSeconds crash={crash} />}
        </>
    );
}

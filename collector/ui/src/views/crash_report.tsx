/* One crash: its stack, the others of its group, and what the instance did in its last seconds. */
import type { Crash, GroupDetails, Occurrence } from '../api/crashes';
import type { Recording } from '../api/recordings';
import { useQuery } from '../api/use_query';
import { ago, moment } from '../format/time';
import { bytes, count } from '../format/units';
import { CoverageNotice } from '../parts/coverage';
import { Icon } from '../parts/icon';
import { DownloadMenu, Segments, type Choice } from '../parts/inputs';
import { Link } from '../parts/link';
import { Facts, Figures, Panel, Tags, type Fact } from '../parts/panel';
import { Loaded } from '../parts/states';
import { Table } from '../parts/table';
import { change, go, inView, usePlace } from '../state/place';
import { withLabels } from '../state/selector';
import { RecordingPanels } from '../timeline/recording_panels';
import { CrashStack } from './crash_stack';
import { describeReleases, GroupBadges } from './crashes';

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

function Occurrences({ group, current }: { group: GroupDetails; current: string }) {
    const label =
        (name: string) =>
        ({ labels }: Occurrence) =>
            labels[name] ?? '';
    return (
        <Table
            sortKey="sort"
            sortedBy="When"
            rows={group.crashes}
            isSelected={({ id }) => id === current}
            onSelect={({ id }) => go(inView('crashes', { crash: id }))}
            columns={[
                { title: 'Instance', kind: 'name', show: label('instance'), order: label('instance') },
                { title: 'Release', kind: 'text', show: label('version'), order: label('version') },
                { title: 'When', show: ({ time_ns }) => moment(time_ns / 1e9), order: ({ time_ns }) => time_ns },
            ]}
        />
    );
}

function Report({ crash }: { crash: Crash }) {
    // A group's id changes when symbols arrive, so the address names a crash, and the group follows from it.
    const selector = withLabels('', { service_name: crash.labels.service_name ?? '' });
    const until = crash.time_ns / 1e6 > Date.now() ? Math.ceil(crash.time_ns / 1e9) + 1 : undefined;
    const query = useQuery<GroupDetails>(`crashes/groups/${crash.group.id}`, { selector, from: 0, until });
    const group = query.data;
    const facts: Fact[] = [
        ['When', moment(crash.time_ns / 1e9)],
        ['Handled', crash.handled ? 'Yes' : 'No'],
        ['Format', crash.format],
        ...(crash.address ? [['Address', crash.address] satisfies Fact] : []),
        ...Object.entries(crash.annotations).map(([name, value]): Fact => [name, String(value)]),
    ];
    const files = crash.attachments.map(({ number, name, size }) => ({
        title: `${name} (${bytes(size)})`,
        path: `crashes/${crash.id}/attachment`,
        parameters: { number },
    }));
    return (
        <>
            <header class="heading">
                <div>
                    <h1>
                        <Link to={inView('crashes')}>Crashes</Link> / {crash.group.title}{' '}
                        {group && <GroupBadges group={group} />}
                    </h1>
                    {crash.message && <p class="message">{crash.message}</p>}
                    <Tags labels={crash.labels} />
                </div>
                {files.length > 0 && <DownloadMenu title="Download" files={files} />}
            </header>
            {crash.unreadable && (
                <p class="notice">
                    <Icon name="warning" /> The report is unreadable: {crash.unreadable}
                </p>
            )}
            {group && (
                <Figures
                    figures={[
                        { name: 'Crashes in the group', value: count(group.count) },
                        { name: 'Instances', value: count(group.instances) },
                        { name: 'Releases', value: describeReleases(group) },
                        { name: 'First seen', value: ago(group.first_seen_ns / 1e9) },
                        { name: 'Last seen', value: ago(group.last_seen_ns / 1e9) },
                    ]}
                />
            )}
            <div class="grid wide-left">
                <CrashStack crash={crash} />
                <div class="column">
                    <Panel title="This crash" class="padded">
                        <Facts facts={facts} />
                    </Panel>
                    <Panel title="In the same group" class="few-rows">
                        <Loaded query={query}>{details => <Occurrences group={details} current={crash.id} />}</Loaded>
                    </Panel>
                </div>
            </div>
            <LastSeconds crash={crash} />
        </>
    );
}

export function CrashReport() {
    const query = useQuery<Crash>(`crashes/${encodeURIComponent(usePlace().crash ?? '')}`, {});
    return <Loaded query={query}>{crash => <Report crash={crash} />}</Loaded>;
}

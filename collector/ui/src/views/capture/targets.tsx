/* The programs that the collector scrapes, those that fail first. */
import type { Health, Target, Targets, TargetSource } from '../../api/steering';
import { useQuery } from '../../api/use_query';
import { count, duration, MISSING, plural } from '../../format/units';
import { Segments, type Choice } from '../../parts/inputs';
import { ListSearch } from '../../parts/list_controls';
import { Panel, Tags } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { figureColumn, sorted, Table, timeColumn, type Column } from '../../parts/table';
import { useList } from '../../state/list';
import { change, inView, usePlace } from '../../state/place';
import { withLabels } from '../../state/selector';

const HEALTHS: [Health, title: string, style: string][] = [
    ['down', 'Down', 'badge regressed'],
    ['partial', 'Partly down', 'badge regressed'],
    ['unknown', 'Not yet scraped', 'badge'],
    ['up', 'Up', 'badge improved'],
];

/** Profiles that fail alike are named together. */
function details({ profiles, labels }: Target) {
    const errors = [...new Set(profiles.flatMap(({ error }) => error ?? []))];
    const failing = (wanted: string) =>
        profiles.flatMap(({ name, error }) => (error === wanted ? name : [])).join(', ');
    if (!errors.length) return <Tags labels={labels} without={['service_name', 'instance']} />;
    return errors.map(error => (
        <div class="wraps">
            <span class="note">{failing(error)}:</span> {error}
        </div>
    ));
}

function badge({ health }: Target) {
    const [, title, style] = HEALTHS.find(([name]) => name === health)!;
    return <span class={style}>{title}</span>;
}

const COLUMNS: Column<Target>[] = [
    {
        title: 'Target',
        kind: 'text',
        sort: 'url',
        show: ({ url }) => url,
        to: ({ labels, health }) =>
            health === 'unknown' ? undefined : inView('recordings', { selector: withLabels('', labels) }),
    },
    { title: 'State', sort: 'health', show: badge },
    { title: 'Service', kind: 'text', sort: 'service', show: ({ labels }) => labels.service_name ?? MISSING },
    { title: 'Last error, or labels', kind: 'name', sort: 'error', show: details },
    figureColumn('Every', target => target.interval_ns, duration),
    sorted(
        'last_scrape',
        timeColumn('Last scrape', target => target.last_scrape_ns),
    ),
];

const problemsOf = ({ number, kind, error, skipped }: TargetSource): string[] => [
    ...(error ? [`Discovery source ${number} (${kind}) fails: ${error}`] : []),
    ...skipped.map(({ name, count: left, reason }) => `${plural(left, 'target')} of ${name} skipped: ${reason}`),
];

function DiscoveryProblems({ sources }: { sources: TargetSource[] }) {
    const [first, ...more] = sources.flatMap(problemsOf);
    if (!first) return null;
    return (
        <div class="notice discovery" role="note" aria-label="Discovery">
            {first}
            {more.length > 0 && (
                <details>
                    <summary>and {count(more.length)} more</summary>
                    {more.map(problem => (
                        <p>{problem}</p>
                    ))}
                </details>
            )}
        </div>
    );
}

export function ScrapeTargets() {
    const { health } = usePlace();
    const list = useList('targets', ['health', 'url', 'service', 'error', 'last_scrape']);
    const query = useQuery<Targets>('targets', { health, ...list.parameters });
    const body = ({ targets, target_count: total, health_counts: counts, discovery = [] }: Targets) => {
        const present = HEALTHS.filter(([name]) => counts[name] > 0 || name === health);
        const choices = present.map(([name, title]): Choice => [name, `${title} ${count(counts[name])}`]);
        const tools = (
            <>
                <Segments
                    label="State"
                    choices={[['', 'All'], ...choices]}
                    value={health}
                    onChange={value => change({ health: value, offset_targets: '' })}
                />
                <ListSearch list={list} label="Find a target" />
            </>
        );
        return (
            <>
                <DiscoveryProblems sources={discovery} />
                {present.length ? (
                    <Panel title="Scrape targets" class="roomy targets" note={count(total)} tools={tools}>
                        <Table list={list} total={total} rows={targets} columns={COLUMNS} />
                    </Panel>
                ) : (
                    <Panel title="Scrape targets">
                        <p class="state small">
                            <span>
                                None here. <code>stackwell serve</code> takes them with <code>--scrape</code> and{' '}
                                <code>--discover</code>. In a cluster, each gateway lists its own at{' '}
                                <code>/v1/targets</code>.
                            </span>
                        </p>
                    </Panel>
                )}
            </>
        );
    };
    return <Loaded query={query}>{body}</Loaded>;
}

/* One sample type: over time, by function, and as a flame graph. */
import type { Parameters } from '../../api/client';
import type { Code, Cost, Flame, Series, Top, Types } from '../../api/replies';
import { useQuery, type Query } from '../../api/use_query';
import { extentOf, sampleFormat, sampleLines } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { RemoteFlame, useFlame } from '../../flame/remote_flame';
import { functionKey, searchFor } from '../../format/names';
import { count, formatFor, percent, plural } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { DownloadMenu, SearchBox, Segments, type Choice } from '../../parts/inputs';
import { Panel, type Fact } from '../../parts/panel';
import { Empty, Failure, Loaded, NothingSelected } from '../../parts/states';
import { figureColumn, Table } from '../../parts/table';
import { chosenType, GroupPicker, TypePicker, typeTitle } from '../../parts/type_picker';
import { change, selectionOf, usePlace } from '../../state/place';
import { groupName, withLabels } from '../../state/selector';
import { CohortChip, cohortOf } from '../../parts/cohort';
import { functionColumn } from '../../parts/function_column';
import { FunctionDetails } from './function_details';
import './explore.css';

const GRAPHS: Choice[] = [
    ['', 'Top down'],
    ['inverted', 'Inverted'],
    ['sandwich', 'Callers and callees'],
];
const EXPORTS: Choice[] = [
    ['pprof', 'pprof'],
    ['folded', 'Folded stacks'],
    ['speedscope', 'speedscope'],
];
const CHART_LINES_MAX = 8;

function describeTotal({ total, unit, kind, cohort, coverage }: Top): string {
    const amount = `${formatFor(unit)(total)}${kind === 'level' ? ' on average' : ''}`;
    if (!cohort) return `${amount}, from ${plural(coverage.uploads, 'upload')}`;
    const untimed = cohort.untimed_value
        ? `; ${percent(cohort.untimed_value, cohort.selected_value)} has no times`
        : '';
    return `${amount} in ${plural(cohort.intervals, 'interval')}, ${percent(total, cohort.selected_value)} of all${untimed}`;
}

function SeriesChart({ selection }: { selection: Parameters }) {
    const { group_by: by, selector } = usePlace();
    const query = useQuery<Series>('series', { ...selection, group_by: groupName(by), limit: CHART_LINES_MAX });
    const chart = (reply: Series) => {
        // In order of name, so that they keep their colours when one overtakes another.
        const lines = sampleLines(reply).sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
        return (
            <>
                <TimeChart
                    label="Over time"
                    lines={lines}
                    extent={extentOf(reply, lines)}
                    format={sampleFormat(reply)}
                    onPick={by ? ({ labels }) => change({ selector: withLabels(selector, labels) }) : undefined}
                />
                {reply.series_count > lines.length && (
                    <p class="note footnote">
                        The {lines.length} largest of {count(reply.series_count)}.
                    </p>
                )}
            </>
        );
    };
    return <Loaded query={query}>{chart}</Loaded>;
}

function TopTable({ top }: { top: Top }) {
    const place = usePlace();
    const matches = searchFor(place.search);
    const show = (value: number) => (
        <>
            {formatFor(top.unit)(value)} <span class="share">{percent(value, top.total)}</span>
        </>
    );
    const cost = (title: string, member: 'self' | 'total') => ({
        ...figureColumn(title, (row: Top['functions'][number]) => row[member], String, top.total),
        show: (row: Top['functions'][number]) => show(row[member]),
    });
    const select = (code: Code) => change({ function: functionKey(code), zoom: '', callers_zoom: '' });
    return (
        <Table
            sortKey="sort"
            sortedBy="Self"
            empty="No function matches"
            rows={matches ? top.functions.filter(({ name }) => matches(name)) : top.functions}
            columns={[functionColumn, cost('Self', 'self'), cost('Total', 'total')]}
            isSelected={row => functionKey(row) === place.function}
            onSelect={select}
        />
    );
}

function Graph({ label, selection, zoomKey }: { label: string; selection: Parameters; zoomKey?: string }) {
    const source = useFlame('flame', selection);
    const { function: selected } = usePlace();
    const choose = selection.function ? undefined : (code: Code) => ({ function: functionKey(code) });
    const graph = ({ unit, total }: Flame) => {
        // Among callers, a node's self is only the stacks that begin there, which would mislead.
        const describe =
            selection.direction !== 'callers'
                ? undefined
                : (node: Cost): Fact[] => [
                      ['By this path', `${formatFor(unit)(node.total)} (${percent(node.total, total)})`],
                  ];
        return <RemoteFlame {...{ source, label, zoomKey, selected, choose, describe }} />;
    };
    return <Loaded query={source}>{graph}</Loaded>;
}

function Graphs({ selection }: { selection: Parameters }) {
    const { graph, function: chosen } = usePlace();
    if (graph !== 'sandwich') {
        return (
            <Graph label="Call tree" selection={{ ...selection, direction: graph === 'inverted' ? 'callers' : '' }} />
        );
    }
    if (!chosen)
        return (
            <Empty title="Choose a function">
                <p>Its callers and callees will show here.</p>
            </Empty>
        );
    return (
        <>
            <h3 class="divider">
                Callers <span class="note">each row calls the one above</span>
            </h3>
            <Graph
                label="Callers"
                zoomKey="callers_zoom"
                selection={{ ...selection, function: chosen, direction: 'callers' }}
            />
            <h3 class="divider">
                Callees <span class="note">each row is called by the one above</span>
            </h3>
            <Graph label="Callees" selection={{ ...selection, function: chosen }} />
        </>
    );
}

function Workbench({ top, selection }: { top: Query<Top>; selection: Parameters }) {
    const place = usePlace();
    const functions = top.data?.functions;
    const code =
        place.function &&
        functions &&
        (functions.find(row => functionKey(row) === place.function) ?? { name: place.function });
    const tools = (
        <>
            <Segments
                label="Direction"
                choices={GRAPHS}
                value={place.graph}
                onChange={graph => change({ graph, zoom: '', callers_zoom: '' })}
            />
            <SearchBox label="Find a function" />
        </>
    );
    return (
        <div class="workbench">
            <div class="column">
                <Panel title="Functions" note={top.data && count(top.data.function_count)}>
                    <Loaded query={top}>{reply => <TopTable top={reply} />}</Loaded>
                </Panel>
                {code && <FunctionDetails code={code} selection={selection} whole={top.data!.total} />}
            </div>
            <Panel title="Flame graph" tools={tools}>
                <Graphs selection={selection} />
            </Panel>
        </div>
    );
}

function Profile({ types, type }: { types: Types; type: string }) {
    const place = usePlace();
    const selection = { ...selectionOf(place), ...cohortOf(place), type };
    const top = useQuery<Top>('top', { ...selection, limit: 0 });
    const isEmpty = top.data?.functions.length === 0;
    const tools = (
        <>
            <CohortChip />
            <TypePicker types={types.types} value={type} />
            <GroupPicker />
            <DownloadMenu
                files={EXPORTS.map(([format, title]) => ({
                    title,
                    path: 'export',
                    parameters: { ...selection, format },
                }))}
            />
        </>
    );
    return (
        <>
            <CoverageNotice of={[top.data]} />
            <Panel title={typeTitle(type)} class="short-chart" note={top.data && describeTotal(top.data)} tools={tools}>
                {isEmpty ? <NothingSelected what="samples of this type" /> : <SeriesChart selection={selection} />}
            </Panel>
            {!isEmpty && !top.error && <Workbench top={top} selection={selection} />}
            {top.error && <Failure error={top.error} />}
        </>
    );
}

export function Explore() {
    const place = usePlace();
    const body = (types: Types) =>
        types.types.length ? (
            <Profile types={types} type={chosenType(types, place.type)!} />
        ) : (
            <NothingSelected what="samples" />
        );
    return <Loaded query={useQuery<Types>('types', selectionOf(place))}>{body}</Loaded>;
}

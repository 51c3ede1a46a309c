/* One sample type: over time, by function, and as a flame graph. */
import type { Parameters } from '../../api/client';
import type { Code, Cost, Flame, Top, Types } from '../../api/replies';
import { useQuery, type Query } from '../../api/use_query';
import { RemoteFlame, useFlame } from '../../flame/remote_flame';
import { hasKey, keyAmong } from '../../format/names';
import { count, formatFor, percent, plural } from '../../format/units';
import { CohortChip, cohortOf } from '../../parts/cohort';
import { CoverageNotice } from '../../parts/coverage';
import { costColumn, functionColumnAmong } from '../../parts/function_column';
import { DownloadMenu, Segments, type Choice } from '../../parts/inputs';
import { ListSearch } from '../../parts/list_controls';
import { Panel, type Fact } from '../../parts/panel';
import { Empty, Loaded, NothingSelected } from '../../parts/states';
import { Table } from '../../parts/table';
import { chosenType, TypePicker } from '../../parts/type_picker';
import { useLasting } from '../../state/lasting';
import { useList, type List } from '../../state/list';
import { change, selectionOf, usePlace } from '../../state/place';
import { BreakdownPanel } from './breakdown';
import { FunctionDetails } from './function_details';
import { chartRange, OverTime } from './over_time';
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

function describeTotal({ total, unit, kind, cohort, coverage, spread_uploads: cut }: Top): string {
    const amount = `${formatFor(unit)(total)}${kind === 'level' ? ' on average' : ''}`;
    if (!cohort) return `${amount}, from ${plural(coverage.uploads, 'upload')}${cut ? `, ${count(cut)} in part` : ''}`;
    const untimed = cohort.untimed_value
        ? `; ${percent(cohort.untimed_value, cohort.selected_value)} has no times`
        : '';
    return `${amount} in ${plural(cohort.intervals, 'interval')}, ${percent(total, cohort.selected_value)} of all${untimed}`;
}

function TopTable({ top: { functions, function_count: rowCount, unit, total }, list }: { top: Top; list: List }) {
    const place = usePlace();
    return (
        <Table<Code & Cost>
            list={list}
            total={rowCount}
            rows={functions}
            columns={[
                functionColumnAmong(functions),
                costColumn('Self', 'self', unit, total),
                costColumn('Total', 'total', unit, total),
            ]}
            isSelected={row => hasKey(row, place.function)}
            onSelect={row =>
                change({ function: keyAmong(row, functions), zoom: '', callers_zoom: '', offset_lines: '' })
            }
        />
    );
}

function Graph({ label, selection, zoomKey }: { label: string; selection: Parameters; zoomKey?: string }) {
    const source = useFlame('flame', selection);
    const { function: selected } = usePlace();
    const choose = selection.function
        ? undefined
        : (code: Code, among: Code[]) => ({ function: keyAmong(code, among), offset_lines: '' });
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

function Workbench({ top, list, selection }: { top: Query<Top>; list: List; selection: Parameters }) {
    const directions = (
        <Segments
            label="Direction"
            choices={GRAPHS}
            value={usePlace().graph}
            onChange={graph => change({ graph, zoom: '', callers_zoom: '' })}
        />
    );
    return (
        <div class="workbench">
            <Panel
                title="Functions"
                note={top.data && count(top.data.function_count)}
                tools={<ListSearch list={list} label="Find a function" />}
            >
                <Loaded query={top}>{reply => <TopTable top={reply} list={list} />}</Loaded>
            </Panel>
            <Panel title="Flame graph" tools={directions}>
                <Graphs selection={selection} />
            </Panel>
        </div>
    );
}

function Profile({ types, type }: { types: Types['types']; type: string }) {
    const place = usePlace();
    useLasting({ type });
    const selection = { ...selectionOf(place), ...cohortOf(place), type };
    // A chart spreads an upload without times over its duration, so the sums beside it must do the same.
    const summed = { ...selection, spread: true };
    const list = useList('', ['self', 'total', 'function']);
    const top = useQuery<Top>('top', { ...summed, ...list.parameters });
    const whole = top.data?.total;
    const exports = EXPORTS.map(([format, title]) => ({ title, path: 'export', parameters: { ...summed, format } }));
    return (
        <>
            <CoverageNotice of={[top.data]} />
            <div class="over-time">
                <OverTime selection={selection} note={top.data && describeTotal(top.data)}>
                    <CohortChip />
                    <TypePicker types={types} value={type} />
                    <DownloadMenu files={exports} />
                </OverTime>
                {place.function ? (
                    <FunctionDetails chosen={place.function} selection={selection} whole={whole} spread />
                ) : (
                    place.group_by && <BreakdownPanel by={place.group_by} selection={summed} whole={whole} />
                )}
            </div>
            {(top.data?.coverage.uploads !== 0 || top.data.total !== 0) && (
                <Workbench top={top} list={list} selection={summed} />
            )}
        </>
    );
}

export function Explore() {
    const place = usePlace();
    const query = useQuery<Types>('types', { selector: place.selector, ...chartRange(place), spread: true });
    const type = chosenType(query.data, place.type);
    if (type) return <Profile types={query.data?.types ?? []} type={type} />;
    return <Loaded query={query}>{() => <NothingSelected what="samples" />}</Loaded>;
}

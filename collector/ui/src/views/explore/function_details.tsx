/* One function: its cost, its history and its lines, and the ways to its callers and to others who run it. */
import { useLayoutEffect } from 'preact/hooks';

import { get, type Parameters } from '../../api/client';
import type { Lines, Series } from '../../api/replies';
import { useLoaded, useQuery, type Query } from '../../api/use_query';
import { sampleLines } from '../../charts/lines';
import { placeOf, shortName } from '../../format/names';
import { formatFor, percent } from '../../format/units';
import { IconButton } from '../../parts/icon';
import { Link } from '../../parts/link';
import { LongName } from '../../parts/long_name';
import { Figures, Panel } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { figureColumn, sorted, Table } from '../../parts/table';
import { useList, type List } from '../../state/list';
import { change, here, inView, usePlace, type Place } from '../../state/place';
import { SampleChart } from './sample_chart';
import './explore.css';

type Line = Lines['lines'][number];

const SOURCE_TRIES_MAX = 30;
const SOURCE_PAUSE_MS = 2000;

/** A file's lines, or none if its text is not known. It waits while the collector asks a debuginfod server. */
async function loadSource(parameters: Parameters, signal: AbortSignal): Promise<string[]> {
    for (let tries = 1; ; tries++) {
        const { text, pending } = await get<{ text: string | null; pending: boolean }>(
            'symbols/source',
            parameters,
            signal,
        );
        if (!pending || tries === SOURCE_TRIES_MAX) return text?.split(/\r?\n/) ?? [];
        await new Promise(resolve => setTimeout(resolve, Math.min(200 * tries, SOURCE_PAUSE_MS)));
    }
}

/** The lines of the first file that the reply names. */
function useSource({ selector, from, until, type }: Place, reply: Lines | undefined) {
    const file = reply?.lines.find(each => each.line && each.file)?.file;
    const question = file ? { selector, from, until, type, file, spread: true } : undefined;
    const { data, loading } = useLoaded(question, signal => loadSource(question ?? {}, signal));
    return { file, texts: loading ? [] : (data ?? []) };
}

function History({ total, self, type }: { total: Query<Series>; self: Query<Series>; type?: string }) {
    const chart = (reply: Series) => {
        const lines = [...sampleLines(reply), ...sampleLines(self.data!, 'Self')];
        return <SampleChart label="History" {...{ reply, lines, type }} />;
    };
    const both = {
        data: self.data && total.data,
        error: total.error ?? self.error,
        loading: total.loading || self.loading,
    };
    return <Loaded query={both}>{chart}</Loaded>;
}

function LineTable({ reply, list, source }: { reply: Lines; list: List; source: ReturnType<typeof useSource> }) {
    const { lines, line_count: lineCount, unit, total } = reply;
    const textOf = ({ file, line }: Line) => (line && file === source.file ? source.texts[line - 1]?.trim() : '');
    const show = (row: Line) => (
        <>
            <span title={row.file}>
                <LongName name={row.line ? placeOf(row.file || '?', row.line) : 'unknown'} />
            </span>
            {textOf(row) && (
                <code class="line-text" title={textOf(row)}>
                    {textOf(row)}
                </code>
            )}
        </>
    );
    return (
        <Table<Line>
            list={list}
            total={lineCount}
            rows={lines.some(({ line }) => line) ? lines : []}
            empty="The profiles have no line numbers for it"
            columns={[
                { title: 'Line', kind: 'name', sort: 'line', show },
                sorted(
                    'self',
                    figureColumn('Self', (line: Line) => line.self, formatFor(unit), total),
                ),
                sorted(
                    'total',
                    figureColumn('Total', (line: Line) => line.total, formatFor(unit), total),
                ),
            ]}
        />
    );
}

interface Props {
    /** As `functionKey` gives it. */
    chosen: string;
    selection: Place;
    /** The selection's total. */
    whole: number | undefined;
    spread?: boolean;
    /** Which side of a comparison the selection is. */
    side?: string;
}

export function FunctionDetails({ chosen, selection, whole, spread, side }: Props) {
    const { view, graph } = usePlace();
    const list = useList('lines', ['total', 'self', 'line']);
    const own = { ...selection, function: chosen };
    const query = useQuery<Lines>('lines', { ...own, spread, ...list.parameters, q: '' });
    const history = useQuery<Series>('series', own);
    const selfHistory = useQuery<Series>('series', { ...own, measure: 'self' });
    const found = query.loading ? undefined : query.data;
    const source = useSource(selection, found);

    const unzoomed = { zoom: '', callers_zoom: '' };
    const closed = { function: '', offset_lines: '', ...(graph === 'sandwich' && { graph: '', ...unzoomed }) };
    const isAbsent = found?.function_count === 0;
    useLayoutEffect(() => void (isAbsent && change(closed, 'replace')), [isAbsent]);
    if (isAbsent) return null;

    const details = (reply: Lines) => {
        const figure = (name: string, value: number) => ({
            name,
            value: formatFor(reply.unit)(value),
            note: whole === undefined ? '' : percent(value, whole),
        });
        return (
            <div class="function-facts">
                <div>
                    <Figures figures={[figure('Self', reply.self), figure('Total', reply.total)]} />
                    <History total={history} self={selfHistory} type={selection.type} />
                </div>
                <div>
                    <LineTable reply={reply} list={list} source={source} />
                </div>
            </div>
        );
    };
    const name = found?.name ?? chosen;
    const first = name === chosen ? undefined : found?.lines[0];
    const callers =
        view === 'explore'
            ? here({ graph: 'sandwich', ...unzoomed })
            : inView('explore', { ...own, graph: 'sandwich' });
    const tools = (
        <>
            {graph !== 'sandwich' && (
                <Link class="button" to={callers}>
                    Callers
                </Link>
            )}
            {found && (
                <Link
                    class="button"
                    title="By the CPU time that each spends in it"
                    to={inView('functions', { selector: '', function: name, file: first?.file })}
                >
                    Services that run it
                </Link>
            )}
            <IconButton icon="close" title="Close" onClick={() => change(closed)} />
        </>
    );
    const note = (
        <span class="function-name" title={chosen}>
            <b>
                <LongName name={shortName(name)} />
            </b>
            <span class="note">
                {placeOf(first?.file, first?.function_line)}
                {found && found.function_count > 1 && `all ${found.function_count} of this name`}{' '}
                {side && `in the ${side}`}
            </span>
        </span>
    );
    return (
        <Panel title="Function" class="function beside" tools={tools} note={note}>
            <Loaded query={query}>{details}</Loaded>
        </Panel>
    );
}

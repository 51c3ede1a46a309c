/* One function: its cost, its history and its lines. */
import { get, type Parameters } from '../../api/client';
import type { Code, Lines, Series } from '../../api/replies';
import { useLoaded, useQuery } from '../../api/use_query';
import { extentOf, sampleFormat, sampleLines } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { placeOf, shortName } from '../../format/names';
import { formatFor, percent } from '../../format/units';
import { IconButton } from '../../parts/icon';
import { Figures, Panel } from '../../parts/panel';
import { Loaded } from '../../parts/states';
import { figureColumn, Table } from '../../parts/table';
import { change, usePlace } from '../../state/place';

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

/** The lines of the file that has most of a function's cost. */
function useSource({ selector, from, until, type }: Parameters, reply: Lines | undefined) {
    const file = reply?.lines.find(each => each.line && each.file)?.file;
    const question = file ? { selector, from, until, type, file } : undefined;
    const { data, loading } = useLoaded(question, signal => loadSource(question ?? {}, signal));
    return { file, texts: loading ? [] : (data ?? []) };
}

function History({ selection }: { selection: Parameters }) {
    const total = useQuery<Series>('series', selection);
    const self = useQuery<Series>('series', { ...selection, measure: 'self' });
    const chart = (reply: Series) => {
        const lines = [...sampleLines(reply), ...(self.data ? sampleLines(self.data, 'Self') : [])];
        return <TimeChart label="History" lines={lines} extent={extentOf(reply, lines)} format={sampleFormat(reply)} />;
    };
    return <Loaded query={total}>{chart}</Loaded>;
}

export function FunctionDetails({ code, selection, whole }: { code: Code; selection: Parameters; whole: number }) {
    const { graph } = usePlace();
    const query = useQuery<Lines>('lines', { ...selection, function: code.name, file: code.file });
    const source = useSource(selection, query.loading ? undefined : query.data);
    const textOf = ({ file, line }: Line) => (line && file === source.file ? source.texts[line - 1]?.trim() : '');
    const close = () =>
        change({ function: '', ...(graph === 'sandwich' ? { graph: '', zoom: '', callers_zoom: '' } : {}) });
    const details = ({ self, total, lines, unit }: Lines) => {
        const format = formatFor(unit);
        return (
            <>
                <Figures
                    figures={[
                        { name: 'Self', value: format(self), note: percent(self, whole) },
                        { name: 'Total', value: format(total), note: percent(total, whole) },
                    ]}
                />
                <History selection={{ ...selection, function: code.name }} />
                <Table<Line>
                    sortKey="sort_lines"
                    sortedBy="Total"
                    rows={lines.some(({ line }) => line) ? lines : []}
                    empty="The profiles have no line numbers for it"
                    columns={[
                        {
                            title: 'Line',
                            kind: 'name',
                            order: ({ file, line }) => `${file}:${line}`,
                            show: row => (
                                <>
                                    <span title={row.file}>
                                        {row.line ? placeOf(row.file || '?', row.line) : 'unknown'}
                                    </span>
                                    {textOf(row) && (
                                        <code class="line-text" title={textOf(row)}>
                                            {textOf(row)}
                                        </code>
                                    )}
                                </>
                            ),
                        },
                        figureColumn('Self', line => line.self, format, total),
                        figureColumn('Total', line => line.total, format, total),
                    ]}
                />
            </>
        );
    };
    return (
        <Panel
            title="Function"
            class="function"
            tools={<IconButton icon="close" title="Close" onClick={close} />}
            note={<b title={code.name}>{shortName(code.name)}</b>}
        >
            <div class="scrolls">
                <Loaded query={query}>{details}</Loaded>
            </div>
        </Panel>
    );
}

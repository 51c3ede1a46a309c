/* The stacks of a crash's threads. */
import type { Crash, CrashCodeFrame, CrashThread } from '../../api/crashes';
import { baseName, placeOf } from '../../format/names';
import { Select } from '../../parts/inputs';
import { wrappable } from '../../parts/long_name';
import { Facts, Panel } from '../../parts/panel';
import { Table } from '../../parts/table';
import { change, usePlace } from '../../state/place';
import { factsOf } from './crash_event';
import { SymbolUpload } from './missing_symbols';

const FOUND_BY: Record<string, string> = {
    context: 'registers',
    cfi: 'unwind table',
    frame_pointer: 'frame pointer',
    scan: 'scan (a guess)',
};

function threadTitle({ name, thread_id: id, crashed, cause }: CrashThread, position: number): string {
    return `${cause ? 'Caused by ' : ''}${name || `Thread ${id ?? position + 1}`}${crashed ? ' (crashed)' : ''}`;
}

function FrameDetails({ frame: { source, variables, line, file } }: { frame: CrashCodeFrame }) {
    return (
        <>
            {source && (
                <Panel title="Source" note={file}>
                    <pre class="source" tabIndex={0}>
                        {source.lines.map((text, position) => (
                            <div aria-current={source.first_line + position === line || undefined}>
                                <span class="note">{source.first_line + position}</span> {text}
                            </div>
                        ))}
                    </pre>
                </Panel>
            )}
            {factsOf(variables).length > 0 && (
                <Panel title="Local variables" class="padded">
                    <Facts facts={factsOf(variables)} />
                </Panel>
            )}
        </>
    );
}

export function CrashStack({ crash: { threads, modules } }: { crash: Crash }) {
    const place = usePlace();
    const thread = threads[Number(place.thread ?? 0)] ?? threads[0];
    const rows = thread?.code_frames.map((frame, depth) => ({ ...frame, depth })) ?? [];
    const unnamed = new Set(rows.flatMap(frame => (frame.function ? [] : (frame.module ?? []))));
    const lacking = modules.filter(({ name, has_symbols }) => !has_symbols && unnamed.has(baseName(name)));
    const has = (member: keyof CrashCodeFrame) => rows.some(frame => frame[member]);
    const firstDetailed = rows.find(({ source, variables }) => source ?? variables);
    const chosen = firstDetailed && (rows[Number(place.frame)] ?? firstDetailed);
    const tools = threads.length > 1 && (
        <Select
            label="Thread"
            value={place.thread ?? '0'}
            onChange={position => change({ thread: position, frame: '' })}
            choices={threads.map((each, position) => [String(position), threadTitle(each, position)])}
        />
    );
    const stack = (
        <Panel
            title="Stack"
            class="stack"
            note={`innermost first${thread?.truncated ? ', cut short' : ''}`}
            tools={tools}
        >
            <Table
                rows={rows}
                isSelected={frame => frame === chosen}
                onSelect={chosen && (({ depth }) => change({ frame: String(depth) }, 'replace'))}
                empty="The report has no stack"
                columns={[
                    { title: '#', show: ({ depth }) => <span class="note">{depth}</span> },
                    {
                        title: 'Function',
                        kind: 'name',
                        show: frame => (
                            <div class={frame.function && frame.trust !== 'scan' ? 'wraps' : 'wraps note'}>
                                {frame.scope && (
                                    <code class="note">
                                        {wrappable(frame.scope)}.<wbr />
                                    </code>
                                )}
                                <code>{wrappable(frame.function ?? frame.offset ?? '?')}</code>
                                {frame.inlined && (
                                    <>
                                        {' '}
                                        <span class="badge">inlined</span>
                                    </>
                                )}
                            </div>
                        ),
                    },
                    has('file') && {
                        title: 'Source',
                        kind: 'text',
                        show: ({ file, line }) => <span title={file ?? ''}>{placeOf(file, line)}</span>,
                    },
                    has('module') && { title: 'Module', kind: 'text', show: frame => frame.module },
                    has('trust') && {
                        title: 'Found by',
                        kind: 'text',
                        show: ({ trust }) => <span class="note">{trust && (FOUND_BY[trust] ?? trust)}</span>,
                    },
                ]}
            />
            {lacking.length > 0 && (
                <div class="lacking row">
                    <div>
                        {lacking.map(({ name, build_id }) => (
                            <p>
                                No symbols for <b>{baseName(name)}</b> <code class="note">{build_id}</code>
                            </p>
                        ))}
                    </div>
                    <SymbolUpload />
                </div>
            )}
        </Panel>
    );
    return (
        <>
            {stack}
            {chosen && <FrameDetails frame={chosen} />}
        </>
    );
}

/* Spans and pauses by name. A chosen span opens what it calls. */
import { useLayoutEffect, useRef } from 'preact/hooks';

import type { NamedSpans, Pauses, Spans } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { RemoteFlame, useFlame } from '../../flame/remote_flame';
import { count, duration } from '../../format/units';
import { IconButton } from '../../parts/icon';
import { Link } from '../../parts/link';
import { ListPanel, useListed, type Listed } from '../../parts/list_panel';
import { Panel } from '../../parts/panel';
import { Empty, Loaded } from '../../parts/states';
import { figureColumn, nameColumn, sorted } from '../../parts/table';
import { change, inView, selectionOf, usePlace } from '../../state/place';

export const useSpans = (): Listed<Spans> =>
    useListed('spans', selectionOf(usePlace()), 'spans', ['self_wall', 'name', 'count', 'p50_wall', 'max_wall']);

export const usePauses = (): Listed<Pauses> =>
    useListed('pauses', selectionOf(usePlace()), 'pauses', ['total', 'name', 'count', 'p50_duration', 'max_duration']);

const shownName = ({ name }: NamedSpans) => name || '(unnamed)';

export function SpansPanel({ listed }: { listed: Listed<Spans> }) {
    const { calls } = usePlace();
    return (
        <ListPanel<Spans, NamedSpans>
            title="Spans"
            note="each opens its calls"
            search="Find a span"
            listed={listed}
            read={reply => [reply.spans, reply.name_count]}
            empty="No spans"
            isSelected={row => shownName(row) === calls}
            onSelect={row => change({ calls: shownName(row), zoom: '' })}
            columns={[
                sorted('name', nameColumn('Span')),
                sorted(
                    'count',
                    figureColumn('Count', row => row.count, count),
                ),
                sorted(
                    'self_wall',
                    figureColumn('Self time', row => row.self_wall_ns, duration, listed.query.data?.self_wall_ns),
                ),
                sorted(
                    'p50_wall',
                    figureColumn('Median', row => row.percentiles.wall.p50_ns, duration),
                ),
                sorted(
                    'max_wall',
                    figureColumn('Longest', row => row.percentiles.wall.max_ns, duration),
                ),
            ]}
        />
    );
}

export function PausesPanel({ listed }: { listed: Listed<Pauses> }) {
    return (
        <ListPanel<Pauses, Pauses['pauses'][number]>
            title="Pauses"
            search="Find a pause"
            listed={listed}
            read={reply => [reply.pauses, reply.name_count]}
            empty="No pauses"
            columns={[
                sorted('name', nameColumn('Pause')),
                sorted(
                    'count',
                    figureColumn('Count', row => row.count, count),
                ),
                sorted(
                    'total',
                    figureColumn('Total', row => row.total_ns, duration, listed.query.data?.total_ns),
                ),
                sorted(
                    'p50_duration',
                    figureColumn('Median', row => row.percentiles.duration.p50_ns, duration),
                ),
                sorted(
                    'max_duration',
                    figureColumn('Longest', row => row.percentiles.duration.max_ns, duration),
                ),
            ]}
        />
    );
}

/** Give it the name as its key. */
export function CallsPanel({ name }: { name: string }) {
    const selection = selectionOf(usePlace());
    const source = useFlame('spans/flame', { ...selection, function: name });
    const { data: spans } = useQuery<Spans>('spans', { ...selection, name });
    const box = useRef<HTMLDivElement>(null);
    useLayoutEffect(() => box.current!.scrollIntoView({ block: 'nearest' }), [!source.data]);
    const tools = (
        <span class="row">
            {!!spans?.sampled && (
                <Link class="button" to={inView('explore', { span: name })}>
                    Samples inside
                </Link>
            )}
            <IconButton icon="close" title="Close" onClick={() => change({ calls: '', zoom: '' })} />
        </span>
    );
    return (
        <div ref={box}>
            <Panel title="Calls" note={`the spans inside “${name}”`} class="samples" tools={tools}>
                <Loaded query={source}>
                    {({ nodes }) =>
                        nodes[0]?.total ? (
                            <RemoteFlame label="Calls" source={source} />
                        ) : (
                            <Empty title="No time in such spans" />
                        )
                    }
                </Loaded>
            </Panel>
        </div>
    );
}

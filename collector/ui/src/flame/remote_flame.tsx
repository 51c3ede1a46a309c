/* A flame graph of a reply that may have been cut to its widest nodes. Zooming in fetches what was cut there. */
import { useMemo } from 'preact/hooks';

import { get, type Parameters } from '../api/client';
import type { Flame } from '../api/replies';
import { useLoaded, useQuery, type Query } from '../api/use_query';
import { functionKey } from '../format/names';
import { formatFor } from '../format/units';
import { usePlace } from '../state/place';
import { FlameGraph, type FlameProps } from './flame_graph';
import { followPath, graft, layOut, pathTo, type Weigh } from './tree';

const NODES_MAX = 10_000;

export interface FlameSource<Reply> extends Query<Reply> {
    path: string;
    parameters: Parameters;
}

export function useFlame<Reply = Flame>(path: string, selection: Parameters | undefined): FlameSource<Reply> {
    const parameters = { ...selection, max_nodes: NODES_MAX };
    return { ...useQuery<Reply>(path, selection && parameters), path, parameters };
}

interface Props extends Omit<FlameProps, 'total' | 'format' | 'matched'> {
    /** One that has its data. */
    source: FlameSource<Flame>;
    weigh?: Weigh;
}

export function RemoteFlame({ source, weigh, ...props }: Props) {
    const reply = source.data!;
    const whole = useMemo(() => layOut(reply.nodes, weigh), [reply, weigh]);
    const place = usePlace();
    const zoomed = followPath(whole, place[props.zoomKey ?? 'zoom']);
    const isCut = zoomed > 0 && whole.nodes.slice(zoomed, whole.ends[zoomed]).some(node => node.cut_nodes);
    const parameters = { ...source.parameters, root: pathTo(whole, zoomed).map(functionKey) };
    const detail = useLoaded(isCut && !source.loading ? parameters : undefined, async signal =>
        layOut(graft(whole, zoomed, (await get<Flame>(source.path, parameters, signal)).nodes), weigh),
    );
    const tree = (!detail.loading && detail.data) || whole;
    const q = place.search?.trim();
    const found = useQuery<Flame>(source.path, q ? { ...source.parameters, q, max_nodes: 1 } : undefined);
    const matched = found.loading ? undefined : found.data?.nodes[0]?.total;
    return <FlameGraph {...{ tree, matched }} total={reply.total} format={formatFor(reply.unit)} {...props} />;
}

/* Render frames against their budget, and what lay behind the slow ones. */
import type { ComponentChildren } from 'preact';

import type { Frames } from '../../api/replies';
import { useQuery } from '../../api/use_query';
import { extentOf, linesOf, type Line } from '../../charts/lines';
import { TimeChart } from '../../charts/time_chart';
import { count, duration, percent } from '../../format/units';
import { CoverageNotice } from '../../parts/coverage';
import { Link } from '../../parts/link';
import { Figures, Panel } from '../../parts/panel';
import { Loaded, NothingSelected } from '../../parts/states';
import { PAGE_ROWS } from '../../state/list';
import { inView, selectionOf, usePlace } from '../../state/place';
import { CAUSE_ORDERS, Causes, Holders, Releases, Slowest, useReleases, useSlowest } from './frame_lists';
import { CallsPanel, PausesPanel, SpansPanel, usePauses, useSpans } from './spans';

const CURVES = [
    ['p50_ns', 'Median', 'series-0'],
    ['p95_ns', '95th percentile', 'series-2'],
    ['max_ns', 'Slowest', 'series-1'],
] as const;

function FrameCharts({ frames }: { frames: Frames }) {
    const work = CURVES.flatMap(([member, name, colour]) =>
        linesOf(frames, point => point.percentiles.work[member] || null, name).map(
            (line): Line => ({ ...line, colour }),
        ),
    );
    const slow = linesOf(frames, point => point.over_budget, 'Over budget').map(line => ({ ...line, colour: 'bad' }));
    const extent = extentOf(frames, work);
    const budget = frames.budget_ns;
    const limit = budget ? { value: budget, name: `Budget, ${duration(budget)}` } : undefined;
    const { p50_ns: median, max_ns: slowest } = frames.percentiles.work;
    const logarithmic = slowest! > 10 * (budget ?? median!);
    const tools = frames.sampled_over_budget > 0 && (
        <>
            <Link class="button" to={inView('compare', { cohort: 'over_budget' })}>
                Compare with the rest
            </Link>
            <Link class="button primary" to={inView('explore', { cohort: 'over_budget' })}>
                Flame graph of the slow ones
            </Link>
        </>
    );
    return (
        <div class="grid two">
            <Panel title="Work per render frame" note={logarithmic && 'on a logarithmic scale'}>
                <TimeChart
                    label="Work per render frame"
                    lines={work}
                    extent={extent}
                    format={duration}
                    limit={limit}
                    why="render_frames:"
                    logarithmic={logarithmic}
                />
            </Panel>
            <Panel title="Over budget" tools={tools}>
                <TimeChart
                    label="Render frames over budget"
                    lines={slow}
                    extent={extent}
                    format={count}
                    why="render_frames:"
                    bars
                />
            </Panel>
        </div>
    );
}

function FramePanels({ frames, children }: { frames: Frames; children: ComponentChildren }) {
    const { work } = frames.percentiles;
    return (
        <>
            <Figures
                figures={[
                    {
                        name: 'Render frames',
                        value: count(frames.count),
                        note: frames.unfinished ? `and ${count(frames.unfinished)} unfinished` : '',
                    },
                    {
                        name: 'Over budget',
                        value: count(frames.over_budget),
                        bad: frames.over_budget > 0,
                        note:
                            frames.over_budget_share === null ? 'none has a budget' : percent(frames.over_budget_share),
                    },
                    { name: 'Median work', value: duration(work.p50_ns) },
                    { name: '95th percentile', value: duration(work.p95_ns) },
                    { name: '99th percentile', value: duration(work.p99_ns) },
                    { name: 'Slowest', value: duration(work.max_ns) },
                ]}
            />
            <FrameCharts frames={frames} />
            {children}
        </>
    );
}

export function Smoothness() {
    const place = usePlace();
    const frames = useQuery<Frames>('frames', {
        ...selectionOf(place),
        step: 'auto',
        uncaused: true,
        sort: CAUSE_ORDERS[0],
        limit: PAGE_ROWS,
    });
    const [releases, slowest, spans, pauses] = [useReleases(), useSlowest(), useSpans(), usePauses()];
    const panels = (reply: Frames) => (
        <FramePanels frames={reply}>
            <div class="grid two">
                <div class="column">
                    <Causes frames={reply} />
                    {reply.holder_count > 0 && <Holders frames={reply} />}
                    <Releases listed={releases} />
                </div>
                <Slowest listed={slowest} />
            </div>
        </FramePanels>
    );
    return (
        <>
            <CoverageNotice of={[frames.data, spans.query.data, pauses.query.data]} about="spans" />
            <Loaded query={frames}>
                {reply =>
                    reply.count ? (
                        panels(reply)
                    ) : (
                        <NothingSelected what="render frames">
                            Client libraries record them, and browsers’ and games’ traces hold them.
                        </NothingSelected>
                    )
                }
            </Loaded>
            {frames.data && !frames.error && (
                <>
                    <div class="grid two">
                        <SpansPanel listed={spans} />
                        <PausesPanel listed={pauses} />
                    </div>
                    {place.calls && <CallsPanel key={place.calls} name={place.calls} />}
                </>
            )}
        </>
    );
}
